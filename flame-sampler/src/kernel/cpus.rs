//! Each CPU's counters, and waiting for the samples that are being taken.

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use flame_ebpf::CpuState;

use super::shared::Shared;

pub(crate) struct Cpus {
    lanes: Shared<CpuState>,
    /// Those after them are the survey's. Nobody waits for a walk there, which may then meet tables
    /// that have been replaced, and be cut short.
    awaited: usize,
    is_look_stuck: AtomicBool,
}

impl Cpus {
    pub(super) fn new(lanes: Shared<CpuState>, awaited: usize) -> Self {
        Self {
            lanes,
            awaited,
            is_look_stuck: AtomicBool::new(false),
        }
    }

    /// While it is, nobody waits for the task iterator's lane, which is the last. Its one walk may
    /// then meet tables that have been replaced, and be cut short or lost.
    pub(super) fn set_look_stuck(&self, is_stuck: bool) {
        self.is_look_stuck.store(is_stuck, SeqCst);
    }

    /// The number of lanes: one for each CPU that the machine can have, and any spares.
    pub fn count(&self) -> usize {
        self.lanes.len()
    }

    pub fn samples(&self) -> u64 {
        self.sum(offset_of!(CpuState, samples))
    }

    pub fn lost_samples(&self) -> u64 {
        self.sum(offset_of!(CpuState, lost_samples))
    }

    pub fn set_active_table(&self, table: u32) {
        for cpu in 0..self.count() {
            self.field(cpu, offset_of!(CpuState, active_table))
                .store(table.into(), SeqCst);
        }
    }

    /// Returns once every sample that had begun before the call is complete: a few microseconds.
    pub fn wait_for_samples_in_flight(&self) {
        std::sync::atomic::fence(SeqCst);
        for cpu in 0..self.awaited {
            let sequence = self.field(cpu, offset_of!(CpuState, sequence));
            let seen = sequence.load(SeqCst);
            let is_stuck = || cpu + 1 == self.count() && self.is_look_stuck.load(SeqCst);
            while seen % 2 == 1 && sequence.load(SeqCst) == seen && !is_stuck() {
                std::thread::yield_now();
            }
        }
    }

    fn sum(&self, offset: usize) -> u64 {
        (0..self.count())
            .map(|cpu| self.field(cpu, offset).load(SeqCst))
            .sum()
    }

    fn field(&self, cpu: usize, offset: usize) -> &AtomicU64 {
        let state = self.lanes.pointer(cpu).expect("a possible CPU");
        // SAFETY: every field of `CpuState` is an aligned `u64`, which the kernel writes whole.
        unsafe { AtomicU64::from_ptr(state.byte_add(offset).cast()) }
    }
}
