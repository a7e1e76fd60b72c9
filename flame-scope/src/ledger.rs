//! One thread's times, which it writes without a lock while any other thread may read them.
//!
//! A stack's self time is one word, its *balance*. The clock is subtracted from it when the stack
//! starts to run and added when it stops, so it is negative exactly while it runs, and a reader can
//! never see half of a change. The time order is a ring of steps: (time, the stack that runs from
//! then on).

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize};

use crate::clock;
use crate::tree::{NodeId, ROOT};

/// Every node of a thread's tree is below this.
pub(crate) const MAX_NODES: usize = 32_768;
const MAX_STEPS: u64 = 65_536;

/// All zeros is an empty one.
pub(crate) struct Ledger {
    running: AtomicUsize,
    steps_written: AtomicU64,
    balances: [AtomicI64; MAX_NODES],
    ring: [(AtomicI64, AtomicUsize); MAX_STEPS as usize],
}

impl Ledger {
    #[inline(always)]
    pub fn running(&self) -> NodeId {
        self.running.load(Relaxed)
    }

    /// From `now` on, time counts for `node`; the root's counts for nothing. Returns the count of
    /// steps so far. Only the owning thread calls this.
    #[inline(always)]
    pub fn switch_to(&self, node: NodeId, now: i64) -> u64 {
        let [old, new] = [self.running(), node].map(|node| &self.balances[node % MAX_NODES]);
        old.store(old.load(Relaxed) + now, Relaxed);
        new.store(new.load(Relaxed) - now, Relaxed);
        self.running.store(node, Relaxed);

        let step = self.steps_written.load(Relaxed);
        let slot = &self.ring[(step % MAX_STEPS) as usize];
        slot.0.store(now, Release);
        slot.1.store(node, Release);
        self.steps_written.store(step + 1, Release);
        step + 1
    }

    /// The self time of `node` up to now.
    pub fn nanoseconds(&self, node: NodeId) -> u64 {
        match self.balances[node].load(Acquire) {
            running @ ..0 => (running + clock::now()).max(0) as u64,
            stopped => stopped as u64,
        }
    }

    /// The latest steps, ended by one to the root at this moment, and how many came before them.
    pub fn steps(&self) -> (Vec<(i64, NodeId)>, u64) {
        let end = self.steps_written.load(Acquire);
        let (start, now) = (end.saturating_sub(MAX_STEPS), clock::now());
        let mut steps = Vec::from_iter((start..end).map(|step| {
            let (time, node) = &self.ring[(step % MAX_STEPS) as usize];
            (time.load(Acquire), node.load(Acquire))
        }));
        // The thread has gone on meanwhile, and may be halfway through one more slot.
        let first_intact = (self.steps_written.load(Acquire) + 1).saturating_sub(MAX_STEPS);
        let dropped = first_intact.min(end);
        steps.drain(..(dropped - start) as usize);
        steps.push((now, ROOT));
        (steps, dropped)
    }
}
