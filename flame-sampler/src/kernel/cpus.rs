//! Each CPU's counters, and waiting for the samples that are being taken.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use flame_ebpf::CpuState;

use super::shared::Shared;

pub(crate) struct Cpus(pub(super) Shared<CpuState>);

impl Cpus {
    /// The number of lanes: one for each CPU that the machine can have, and any spares.
    pub fn count(&self) -> usize {
        self.0.len()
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
        for cpu in 0..self.count() {
            let sequence = self.field(cpu, offset_of!(CpuState, sequence));
            let seen = sequence.load(SeqCst);
            while seen % 2 == 1 && sequence.load(SeqCst) == seen {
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
        let state = self.0.pointer(cpu).expect("a possible CPU");
        // SAFETY: every field of `CpuState` is an aligned `u64`, which the kernel writes whole.
        unsafe { AtomicU64::from_ptr(state.byte_add(offset).cast()) }
    }
}
