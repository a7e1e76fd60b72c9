//! One entry of a speedscope file's `profiles`, whose frames may be named only later in the file.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use crate::formats::json::{Json, Number};
use crate::formats::{MAX_DEPTH, ReadError};

/// Entry `i` is stack `i + 1`, as its callers and the position of its frame. Stack 0 is empty.
pub(super) type Stacks = IndexSet<(usize, u32), RandomState>;

#[derive(Default)]
pub(super) struct Track {
    pub name: String,
    pub unit: String,
    /// What our own files call their column.
    pub metric: Option<String>,
    /// And its unit, where speedscope's would not bring it back.
    pub own_unit: Option<String>,
    pub is_evented: bool,
    pub start: f64,
    pub stacks: Stacks,
    /// By stack, and where the order is kept by a serial number: the first time and the weight.
    pub weights: IndexMap<(usize, usize), (f64, f64), RandomState>,
    keep_order: bool,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    at: Number,
    frame: u32,
}

#[derive(Deserialize)]
enum EventKind {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

impl Track {
    pub fn read(json: &mut Json, keep_order: bool) -> Result<Self, ReadError> {
        let mut track = Self {
            keep_order,
            ..Self::default()
        };
        let (mut samples, mut weights) = (Vec::new(), Vec::<Number>::new());
        json.open(b'{')?;
        while let Some(key) = json.next_key()? {
            match &*key {
                "name" => track.name = json.value::<Option<_>>()?.unwrap_or_default(),
                "unit" => track.unit = json.value()?,
                "flameMetric" => track.metric = json.value()?,
                "flameUnit" => track.own_unit = json.value()?,
                "startValue" => track.start = json.value::<Number>()?.0,
                "events" => track.read_events(json)?,
                "samples" => json.for_each(|it| track.read_stack(it).map(|it| samples.push(it)))?,
                "weights" => weights = json.list()?,
                _ => json.skip()?,
            }
        }
        if samples.len() != weights.len() {
            let (samples, weights) = (samples.len(), weights.len());
            return Err(json.invalid_here(format_args!("{samples} samples have {weights} weights")));
        }
        let mut at = track.start;
        for (stack, Number(weight)) in samples.into_iter().zip(weights) {
            if weight < 0.0 {
                return Err(json.invalid_here("a weight is negative"));
            }
            track.add(stack, at, weight);
            at += weight;
        }
        Ok(track)
    }

    fn read_stack(&mut self, json: &mut Json) -> Result<usize, ReadError> {
        let (mut stack, mut depth) = (0, 0);
        json.for_each(|json| {
            depth += 1;
            check_depth(json, depth)?;
            stack = self.stacks.insert_full((stack, json.value()?)).0 + 1;
            Ok(())
        })?;
        Ok(stack)
    }

    fn read_events(&mut self, json: &mut Json) -> Result<(), ReadError> {
        self.is_evented = true;
        let (mut stack, mut depth, mut last) = (0_usize, 0, f64::MIN);
        json.for_each(|json| {
            let event: Event = json.value()?;
            let (at, frame) = (event.at.0, event.frame);
            if at < last {
                return Err(json.invalid_here("an event is earlier than the one before it"));
            }
            if stack != 0 && at > last {
                self.add(stack, last, at - last);
            }
            last = at;
            (stack, depth) = match (event.kind, stack.checked_sub(1).map(|it| self.stacks[it])) {
                (EventKind::Open, _) => (self.stacks.insert_full((stack, frame)).0 + 1, depth + 1),
                (EventKind::Close, Some((callers, open))) if open == frame => (callers, depth - 1),
                (EventKind::Close, _) => {
                    let cause = format_args!("frame {frame} closes but is not the innermost one");
                    return Err(json.invalid_here(cause));
                }
            };
            check_depth(json, depth)
        })?;
        match stack.checked_sub(1).map(|it| self.stacks[it]) {
            Some((_, frame)) => Err(json.invalid(format_args!("frame {frame} is never closed"))),
            None => Ok(()),
        }
    }

    fn add(&mut self, stack: usize, at: f64, weight: f64) {
        let serial = if self.keep_order {
            self.weights.len()
        } else {
            0
        };
        self.weights.entry((stack, serial)).or_insert((at, 0.0)).1 += weight;
    }
}

fn check_depth(json: &Json, depth: usize) -> Result<(), ReadError> {
    if depth > MAX_DEPTH {
        return Err(json.invalid_here(format_args!(
            "a stack is over the limit of {MAX_DEPTH} frames"
        )));
    }
    Ok(())
}
