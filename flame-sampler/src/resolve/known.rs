//! The stacks that the kernel's counts and notes can refer to.
//!
//! The kernel knows a stack by its addresses. When a library takes the place of another, its samples
//! can pass for repeats of the old one's until the collector has seen that.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::stack::Stack;
use crate::sample::SlotKey;
use crate::track::AddressSpace;

/// Code of one process was replaced.
pub(crate) struct Replacement {
    pub space: Arc<AddressSpace>,
    /// For how long the kernel went by the old code, in monotonic nanoseconds.
    pub unnoticed: Range<u64>,
}

/// Up to two stacks, each with its samples.
type Shares = [Option<(Arc<Stack>, u64)>; 2];

#[derive(Default)]
pub(super) struct KnownStacks(HashMap<SlotKey, Known>);

struct Known {
    stack: Arc<Stack>,
    /// The stack as far as it holds for both the old code and the new, and when that must do.
    doubt: Option<(Arc<Stack>, Range<u64>)>,
}

impl KnownStacks {
    pub fn insert(&mut self, slot: SlotKey, stack: Arc<Stack>) {
        self.0.insert(slot, Known { stack, doubt: None });
    }

    pub fn at(&self, slot: SlotKey, time: u64) -> Option<Arc<Stack>> {
        let Known { stack, doubt } = self.0.get(&slot)?;
        let doubt = doubt.as_ref().filter(|(_, when)| time >= when.start);
        Some(Arc::clone(doubt.map_or(stack, |(cut, _)| cut)))
    }

    /// Shares out the repeats of a slot. They have no times, so as many are in doubt as a CPU can take
    /// `at_most_in` the nanoseconds in question.
    pub fn take(
        &mut self,
        slot: SlotKey,
        repeats: u64,
        at_most_in: impl Fn(u64) -> u64,
    ) -> Option<Shares> {
        let Known { stack, doubt } = self.0.remove(&slot)?;
        let doubt = doubt.map(|(cut, when)| (cut, at_most_in(when.end - when.start).min(repeats)));
        let sure = repeats - doubt.as_ref().map_or(0, |(_, samples)| *samples);
        Some([(sure > 0).then_some((stack, sure)), doubt])
    }

    pub fn forget_table(&mut self, table: u32) {
        self.0.retain(|(_, slot_table, _), _| *slot_table != table);
    }

    pub fn doubt(&mut self, by_pid: &HashMap<u32, Replacement>) {
        for Known { stack, doubt } in self.0.values_mut().filter(|it| it.doubt.is_none()) {
            if let Some(Replacement { space, unnoticed }) = by_pid.get(&stack.task.pid)
                && let Some(stale) = space
                    .first_in_newer_code(stack.user_frames.iter().copied(), stack.space.generation)
            {
                *doubt = Some((Arc::new(stack.unknown_from(stale)), unnoticed.clone()));
            }
        }
    }
}
