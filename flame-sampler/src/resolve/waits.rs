//! Pairing each thread's departure from its CPU with its return.

use std::sync::Arc;

use flame_ebpf::TimedEvent;
use foldhash::{HashMap, HashSet};

use super::pending::{Charge, Pending};
use super::stack::Stack;

pub(super) struct Waits {
    /// Those that have not ended, by thread.
    open: HashMap<u64, Wait>,
    /// Then the waits that a look finds are already in the estimate of their number.
    is_sampled: bool,
}

struct Wait {
    stack: Arc<Stack>,
    /// Up to here it has been charged.
    since: u64,
    /// The waits that it stands for.
    scale: u64,
    /// Whether an earlier part of it is in the `waits` column.
    is_counted: bool,
}

impl Waits {
    pub fn new(is_sampled: bool) -> Self {
        Self {
            open: HashMap::default(),
            is_sampled,
        }
    }

    /// A wait that is still open has lost the note of its end, and goes uncharged.
    pub fn sleep(&mut self, note: &TimedEvent, stack: Arc<Stack>) {
        let wait = Wait {
            stack,
            since: note.time,
            scale: note.amount,
            is_counted: false,
        };
        self.open.insert(note.thread, wait);
    }

    /// A look finds every sleeping thread, whether its wait was sampled or not. So what came before
    /// is left to the sampled waits, and what follows is exact.
    pub fn found_asleep(&mut self, note: &TimedEvent, stack: Arc<Stack>, pending: &mut Pending) {
        let wait = self.open.entry(note.thread).or_insert_with(|| Wait {
            stack: Arc::clone(&stack),
            since: note.time,
            scale: 1,
            is_counted: self.is_sampled,
        });
        if wait.scale > 1 {
            wait.charge(note.time, pending);
            wait.scale = 1;
        }
        // A look has better user frames, but lacks those of the scheduler.
        let kernel_frames = wait.stack.kernel_frames.clone();
        wait.stack = Arc::new(Stack {
            kernel_frames,
            ..Stack::clone(&stack)
        });
    }

    pub fn wake(&mut self, note: &TimedEvent, pending: &mut Pending) {
        if let Some(mut wait) = self.open.remove(&note.thread) {
            wait.charge(note.time.saturating_sub(note.amount), pending);
        }
    }

    /// The other waits from before `since` have lost the note of their end, and go uncharged.
    pub fn keep_only(&mut self, threads: &HashSet<u64>, since: u64) {
        (self.open).retain(|thread, wait| wait.since >= since || threads.contains(thread));
    }

    pub fn charge_all(&mut self, until: u64, pending: &mut Pending) {
        for wait in self.open.values_mut().filter(|wait| wait.since < until) {
            wait.charge(until, pending);
        }
    }
}

impl Wait {
    fn charge(&mut self, until: u64, pending: &mut Pending) {
        if let Some(matured) = self.stack.matured_by(until) {
            self.stack = Arc::new(matured);
        }
        let nanoseconds = until.saturating_sub(self.since) as f64 * self.scale as f64;
        let waits = if self.is_counted { 0 } else { self.scale };
        let charge = Charge {
            at: Some(self.since),
            samples: 1,
            values: [(nanoseconds / 1e3).round(), waits as f64, 0.0, 0.0],
        };
        pending.add(&self.stack, charge);
        (self.since, self.is_counted) = (until.max(self.since), true);
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::*;

    fn stack() -> Arc<Stack> {
        let task = Zeroable::zeroed();
        Arc::new(Stack::without_frames(task, None, Arc::default()))
    }

    fn note(thread: u64, time: u64, amount: u64) -> TimedEvent {
        TimedEvent {
            thread,
            time,
            amount,
            ..TimedEvent::zeroed()
        }
    }

    #[test]
    fn a_wait_whose_end_is_noticed_late_leaves_out_the_cpu_time_since() {
        let (mut waits, mut pending) = (Waits::new(false), Pending::default());

        waits.sleep(&note(1, 1000, 1), stack());
        waits.wake(&note(1, 50_000, 19_000), &mut pending);

        assert_eq!(pending.take().sums, [Some([30.0, 1.0, 0.0, 0.0])]);
    }

    #[test]
    fn a_wait_whose_end_was_lost_is_charged_no_further() {
        let stack = stack();
        let (mut waits, mut pending) = (Waits::new(false), Pending::default());
        // The first still sleeps, the second has woken, and the third is newer than the list.
        for (thread, time) in [(1, 1000), (2, 2000), (3, 6000)] {
            waits.sleep(&note(thread, time, 1), Arc::clone(&stack));
        }

        waits.keep_only(&HashSet::from_iter([1]), 5000);
        waits.charge_all(10_000, &mut pending);

        assert_eq!(pending.take().sums, [Some([9.0 + 4.0, 2.0, 0.0, 0.0])]);
    }
}
