//! Everything that the kernel sends, behind one handle for the collector.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use aya::Ebpf;
use aya_log::EbpfLogger;

use super::counts::{CountTables, Counts};
use super::records::Records;
use super::timers::Timers;
use super::{Cpus, monotonic_nanoseconds};
use crate::Error;
use crate::sample::Sample;
use crate::track::Event;

pub(crate) struct Feed {
    pub(super) timers: Timers,
    pub(super) records: Records,
    pub(super) counts: CountTables,
    pub(super) cpus: Arc<Cpus>,
    pub(super) diagnostics: EbpfLogger<&'static dyn log::Log>,
    pub(super) lost_reported: u64,
    /// Keeps the tracepoints attached.
    pub(super) _programs: Ebpf,
}

impl Feed {
    pub fn cpus(&self) -> &Arc<Cpus> {
        &self.cpus
    }

    pub fn start_timers(&mut self) -> Result<(), Error> {
        self.timers
            .start()
            .map_err(Error::during("start the timers"))
    }

    pub fn stop_timers(&mut self) {
        self.timers.stop();
    }

    /// Follows CPU hot-plugging. Returns true if events may have been missed.
    pub fn revive_timers(&mut self) -> bool {
        self.timers.revive(&self.cpus)
    }

    /// What to poll for work.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.timers.descriptors().chain([self.records.descriptor()])
    }

    /// The samples in the ring, and the time up to which no more will come.
    pub fn read_samples(&mut self) -> (Vec<Sample>, u64) {
        let horizon = monotonic_nanoseconds();
        // A record that one CPU is still writing hides those that others wrote after it.
        self.cpus.wait_for_samples_in_flight();
        (self.records.read(), horizon)
    }

    pub fn read_events(&mut self, events: &mut Vec<Event>) {
        self.timers.read_events(events);
    }

    pub fn flip(&mut self) -> Counts {
        self.diagnostics.flush();
        self.counts.flip(&self.cpus)
    }

    pub fn take_lost_samples(&mut self) -> u64 {
        let lost = self.cpus.lost_samples();
        lost - std::mem::replace(&mut self.lost_reported, lost)
    }
}
