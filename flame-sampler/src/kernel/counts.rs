//! Draining the per-CPU count tables.

use bytemuck::Zeroable;
use flame_ebpf::{CountSlot, Task};

use super::Cpus;
use super::shared::Shared;
use crate::sample::SlotKey;

/// What the tables that have just gone idle held.
#[derive(Default)]
pub(crate) struct Counts {
    pub table: u32,
    /// Samples beyond the first, which came through the ring.
    pub repeats: Vec<(SlotKey, u64)>,
    /// Samples whose frames did not fit the ring.
    pub without_stack: Vec<(Task, u64)>,
}

pub(super) struct CountTables {
    slots: Shared<CountSlot>,
    active: u32,
}

impl CountTables {
    pub fn new(slots: Shared<CountSlot>) -> Self {
        Self { slots, active: 0 }
    }

    pub fn flip(&mut self, cpus: &Cpus) -> Counts {
        let table = self.active;
        self.active ^= 1;
        cpus.set_active_table(self.active);
        cpus.wait_for_samples_in_flight();

        let mut counts = Counts {
            table,
            repeats: Vec::new(),
            without_stack: Vec::new(),
        };
        let table_len = self.slots.len() / cpus.count() / 2;
        // SAFETY: only the idle tables are touched, and the last sample that used them is complete.
        let tables = unsafe { self.slots.as_mut_slice() }.chunks_mut(table_len);
        for (cpu, slots) in (0..).zip(tables.skip(table as usize).step_by(2)) {
            for slot in slots.iter_mut().filter(|slot| slot.hash != 0) {
                if slot.repeats > 0 {
                    counts
                        .repeats
                        .push(((cpu, table, slot.hash), slot.repeats.into()));
                }
                if slot.without_stack > 0 {
                    counts
                        .without_stack
                        .push((slot.task, slot.without_stack.into()));
                }
                *slot = CountSlot::zeroed();
            }
        }
        counts
    }
}
