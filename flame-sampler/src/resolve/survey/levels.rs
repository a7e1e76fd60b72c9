//! Summing over time what holds from one pass to the next.

use std::sync::Arc;

use crate::resolve::pending::{Charge, Charged, Pending};
use crate::resolve::stack::Stack;

#[derive(Default)]
pub(super) struct Levels {
    /// Each stack with its threads or gigabytes.
    held: Vec<(Arc<Stack>, f64)>,
    /// Up to here they have been charged.
    since: u64,
    pending: Pending,
}

impl Levels {
    /// What holds from `time` on.
    pub fn set(&mut self, time: u64, held: Vec<(Arc<Stack>, f64)>) {
        self.charge(time);
        self.held = held;
    }

    pub fn end(&mut self, time: u64, has_ended: impl Fn(&Stack) -> bool) {
        self.charge(time);
        self.held.retain(|(stack, _)| !has_ended(stack));
    }

    /// One sample, with a weight of its own.
    pub fn count(&mut self, stack: &Arc<Stack>, weight: f64) {
        self.pending.add(stack, charge(1, weight));
    }

    pub fn take(&mut self, until: u64) -> Charged {
        self.charge(until);
        self.pending.take()
    }

    fn charge(&mut self, until: u64) {
        let Some(nanoseconds) = until.checked_sub(self.since).filter(|it| *it > 0) else {
            return;
        };
        for (stack, level) in &self.held {
            let weight = (level * nanoseconds as f64).round();
            self.pending.add(stack, charge(0, weight));
        }
        self.since = until;
    }
}

fn charge(samples: u64, weight: f64) -> Charge {
    Charge {
        at: None,
        samples,
        values: [samples as f64, weight, 0.0, 0.0],
    }
}
