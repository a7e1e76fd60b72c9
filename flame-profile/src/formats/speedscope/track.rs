//! One entry of a speedscope file's `profiles`, whose frames may be named only later in the file.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::events::{Event, OpenFrames, Stacks, position};
use crate::formats::json::{Json, Name, Number};
use crate::formats::{MAX_DEPTH, ReadError};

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

impl Track {
    pub fn read(json: &mut Json, keep_order: bool) -> Result<Self, ReadError> {
        let mut track = Self {
            keep_order,
            ..Self::default()
        };
        let (mut samples, mut weights) = (Vec::new(), None::<Vec<Number>>);
        json.open(b'{')?;
        while let Some(key) = json.next_key()? {
            match &*key {
                _ if json.peek()? == Some(b'n') => json.skip()?,
                "name" => track.name = json.value::<Name>()?.0,
                "unit" => track.unit = json.value()?,
                "flameMetric" => track.metric = json.value()?,
                "flameUnit" => track.own_unit = json.value()?,
                "startValue" => track.start = json.value::<Number>()?.0,
                "events" => track.read_events(json)?,
                "samples" => json.for_each(|it| track.read_stack(it).map(|it| samples.push(it)))?,
                "weights" => weights = Some(json.list()?),
                _ => json.skip()?,
            }
        }
        let weights = weights.unwrap_or_else(|| vec![Number(1.0); samples.len()]);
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
            stack = self.stacks.insert_full((stack, position(json.value()?))).0 + 1;
            Ok(())
        })?;
        Ok(stack)
    }

    fn read_events(&mut self, json: &mut Json) -> Result<(), ReadError> {
        self.is_evented = true;
        let (mut open, mut last) = (OpenFrames::default(), f64::MIN);
        json.for_each(|json| {
            let event: Event = json.value()?;
            let at = event.at.0;
            if at < last {
                return Err(json.invalid_here("an event is earlier than the one before it"));
            }
            if at > last {
                let stack = open.settle(&mut self.stacks);
                match stack.map_err(|cause| json.invalid_here(cause))? {
                    0 => {}
                    stack => self.add(stack, last, at - last),
                }
            }
            last = at;
            open.apply(&event);
            check_depth(json, open.depth())
        })?;
        let stack = open.settle(&mut self.stacks);
        match stack
            .map_err(|cause| json.invalid_here(cause))?
            .checked_sub(1)
        {
            Some(stack) => {
                let (_, frame) = self.stacks[stack];
                Err(json.invalid(format_args!("frame {frame} is never closed")))
            }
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
