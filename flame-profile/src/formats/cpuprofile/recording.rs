//! The samples of one thread, and the time that each stands for.

use super::microseconds;
use super::tree::{self, Node};
use crate::formats::json::Number;
use crate::{LabelsId, Profile, StackId};

/// Times are in microseconds.
#[derive(Default)]
pub(super) struct Recording {
    pub thread: String,
    pub nodes: Vec<Node>,
    /// The id of the node that ran.
    pub samples: Vec<i64>,
    pub time_deltas: Vec<Number>,
    pub timestamps: Vec<Number>,
    pub start_time: f64,
    pub end_time: f64,
    /// The old format, in which the start and the end are in seconds.
    pub is_nested: bool,
}

impl Recording {
    pub fn is_heap(&self) -> bool {
        self.nodes.iter().any(|node| node.self_size.is_some())
    }

    pub fn is_timed(&self) -> bool {
        self.end_time > self.start_time
            || !self.time_deltas.is_empty()
            || !self.timestamps.is_empty()
    }

    pub fn start(&self) -> f64 {
        match self.timestamps.first() {
            // Those seconds are rounded, and may be on another clock.
            Some(first) if self.is_nested => first.0,
            _ => self.start_time,
        }
    }

    /// Adds the samples with their times since `origin`, and returns when the recording ended.
    pub fn add_to(&self, profile: &mut Profile, root: StackId, origin: f64) -> Result<f64, String> {
        let stacks = tree::stacks(&self.nodes, profile, root)?;
        let span =
            (self.end_time - self.start_time).max(0.0) * if self.is_nested { 1e6 } else { 1.0 };
        if self.samples.is_empty() {
            let weight = |node: &Node| node.self_size.unwrap_or(node.hit_count).0.max(0.0);
            let total: f64 = self.nodes.iter().map(weight).sum();
            for node in self.nodes.iter().filter(|node| weight(node) > 0.0) {
                let nanoseconds = (weight(node) / total * span * 1e3).round();
                profile.add(
                    LabelsId::EMPTY,
                    stacks[&node.id],
                    &[weight(node), nanoseconds],
                );
            }
            return Ok(self.start() + span);
        }

        let mut samples = Vec::from_iter(self.times(span)?.into_iter().zip(&self.samples));
        // V8 merges samples from two queues, so some are out of order.
        samples.sort_by(|one, other| one.0.total_cmp(&other.0));
        let (first, last) = (samples[0].0, samples[samples.len() - 1].0);
        let end = last + (last - first) / (samples.len() - 1).max(1) as f64;
        for (index, &(time, id)) in samples.iter().enumerate() {
            let stack = stacks
                .get(id)
                .ok_or_else(|| format!("node {id} is missing"))?;
            let until = samples.get(index + 1).map_or(end, |next| next.0);
            let at = self.is_timed().then(|| microseconds(time - origin));
            profile.add_at(
                at,
                LabelsId::EMPTY,
                *stack,
                &[1.0, ((until - time) * 1e3).round()],
            );
        }
        let has_true_span = !self.is_nested || self.timestamps.is_empty();
        Ok(if has_true_span {
            end.max(self.start() + span)
        } else {
            end
        })
    }

    fn times(&self, span: f64) -> Result<Vec<f64>, String> {
        let count = self.samples.len();
        let times = if !self.time_deltas.is_empty() {
            let mut time = self.start();
            Vec::from_iter(self.time_deltas.iter().map(|delta| {
                time += delta.0;
                time
            }))
        } else if !self.timestamps.is_empty() {
            Vec::from_iter(self.timestamps.iter().map(|time| time.0))
        } else {
            Vec::from_iter((0..count).map(|it| self.start() + span * it as f64 / count as f64))
        };
        // Some writers add the time at which the last sample ends.
        if !(count..=count + 1).contains(&times.len()) {
            return Err(format!("{count} samples have {} times", times.len()));
        }
        Ok(times)
    }
}
