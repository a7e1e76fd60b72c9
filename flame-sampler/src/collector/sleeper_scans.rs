//! When to look at the threads that sleep: at the start, and whenever that improves their stacks.

use std::time::{Duration, Instant};

use crate::{Options, Target};

/// Under a budget, a wait that outlasts this is no longer an estimate.
const INTERVAL_UNDER_BUDGET: Duration = Duration::from_secs(5);
/// A look visits every thread of the namespace, so looks get one part in so many of the time.
const SHARE: u32 = 20;
const INTERVAL_WHILE_STUCK: Duration = Duration::from_secs(1);

pub(super) struct SleeperScanSchedule {
    pub due: Option<Instant>,
    earliest: Instant,
    has_budget: bool,
    /// A host or a cgroup would ask so often that the looks outgrew its budget.
    heeds_requests: bool,
}

impl SleeperScanSchedule {
    pub fn new(options: &Options) -> Self {
        let is_tree = matches!(options.target, Target::Process(_) | Target::Spawned);
        Self {
            due: options.mode.has_waits().then(Instant::now),
            earliest: Instant::now(),
            has_budget: options.walk_budget.is_some(),
            heeds_requests: options.walk_budget.is_none() || is_tree,
        }
    }

    pub fn request(&mut self) {
        if self.heeds_requests {
            self.due = Some(self.earliest);
        }
    }

    pub fn note_stuck(&mut self) {
        self.earliest = Instant::now() + INTERVAL_WHILE_STUCK;
        self.due = Some(self.earliest);
    }

    pub fn note_done(&mut self, took: Duration) {
        self.earliest = Instant::now() + (took * SHARE).min(INTERVAL_UNDER_BUDGET);
        self.due = (self.has_budget).then(|| Instant::now() + INTERVAL_UNDER_BUDGET);
    }
}
