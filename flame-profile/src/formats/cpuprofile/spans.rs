//! The spans of one thread in a trace: `X` events, and pairs of `B` and `E`, in any order.

use std::cmp::Reverse;
use std::time::Duration;

use crate::{FrameId, LabelsId, Profile, StackId};

/// How far below the innermost open span an `E` looks for the one with its name. It need not
/// have one, and then ends the innermost.
const MOST_SKIPPED: usize = 64;

/// Times are in nanoseconds.
#[derive(Default)]
pub(super) struct Spans {
    whole: Vec<Span>,
    edges: Vec<Edge>,
}

struct Span {
    start: i64,
    end: i64,
    frame: FrameId,
    /// Of two that start and end together, the first in the file is the caller.
    serial: usize,
}

struct Edge {
    time: i64,
    frame: FrameId,
    is_start: bool,
    serial: usize,
}

impl Spans {
    pub fn add(&mut self, start: i64, end: i64, frame: FrameId) {
        let serial = self.whole.len() + self.edges.len();
        self.whole.push(Span {
            start,
            end,
            frame,
            serial,
        });
    }

    pub fn add_edge(&mut self, time: i64, frame: FrameId, is_start: bool) {
        let serial = self.whole.len() + self.edges.len();
        self.edges.push(Edge {
            time,
            frame,
            is_start,
            serial,
        });
    }

    /// Joins each end to its start. What is still open lasts until `last`.
    /// Returns how many had no partner.
    pub fn pair(&mut self, names: &Profile, last: i64) -> usize {
        let mut edges = std::mem::take(&mut self.edges);
        edges.sort_by_key(|edge| edge.time);
        let (mut open, mut strays) = (Vec::<Span>::new(), 0);
        let name = |frame| names.frame(frame).function;
        for Edge {
            time,
            frame,
            is_start,
            serial,
        } in edges
        {
            if is_start {
                open.push(Span {
                    start: time,
                    end: last,
                    frame,
                    serial,
                });
                continue;
            }
            let mut nearest = open.iter().rev().take(MOST_SKIPPED);
            let skipped = nearest.position(|span| name(span.frame) == name(frame));
            match open.len().checked_sub(1 + skipped.unwrap_or(0)) {
                Some(position) => self.whole.push(Span {
                    end: time,
                    ..open.remove(position)
                }),
                None => strays += 1,
            }
        }
        strays += open.len();
        self.whole.append(&mut open);
        self.whole.retain(|span| span.start < span.end);
        strays
    }

    pub fn start(&self) -> Option<i64> {
        self.whole.iter().map(|span| span.start).min()
    }

    /// Gives each moment to the innermost span around it.
    pub fn add_to(mut self, profile: &mut Profile, root: StackId, origin: i64) {
        (self.whole).sort_unstable_by_key(|span| (span.start, Reverse(span.end), span.serial));
        let mut open: Vec<(StackId, i64)> = Vec::new();
        let mut now = origin;
        let mut spend = |profile: &mut Profile, stack: Option<StackId>, until: i64| {
            if let Some(stack) = stack.filter(|_| until > now) {
                let at = Duration::from_nanos(now.abs_diff(origin));
                profile.add_at(
                    Some(at),
                    LabelsId::EMPTY,
                    stack,
                    &[until.abs_diff(now) as f64],
                );
            }
            now = now.max(until);
        };
        for span in self.whole {
            // Rounded times make neighbours overlap, so a span belongs where most of it lies.
            let middle = span.start.midpoint(span.end);
            while let Some((stack, end)) = open.pop_if(|(_, end)| *end <= middle) {
                spend(profile, Some(stack), end.min(span.start));
            }
            spend(profile, open.last().map(|it| it.0), span.start);
            let (callers, limit) = open.last().copied().unwrap_or((root, i64::MAX));
            open.push((profile.push(callers, span.frame), span.end.min(limit)));
        }
        for (stack, end) in open.into_iter().rev() {
            spend(profile, Some(stack), end);
        }
    }
}
