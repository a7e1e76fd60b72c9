//! Everything that the kernel programs send, behind one handle for the collector.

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
use crate::source::Source;
use crate::track::Event;
use crate::track::cgroups::CgroupPaths;

pub(crate) struct Feed {
    pub(super) timers: Timers,
    pub(super) records: Records,
    pub(super) counts: CountTables,
    pub(super) cpus: Arc<Cpus>,
    pub(super) diagnostics: EbpfLogger<&'static dyn log::Log>,
    pub(super) cgroups: CgroupPaths,
    pub(super) lost_reported: u64,
    /// Keeps the tracepoints attached.
    pub(super) _programs: Ebpf,
}

impl Feed {
    pub fn cpus(&self) -> &Arc<Cpus> {
        &self.cpus
    }
}

impl Source for Feed {
    fn start_timers(&mut self) -> Result<(), Error> {
        self.timers
            .start()
            .map_err(Error::during("start the timers"))
    }

    fn stop_timers(&mut self) {
        self.timers.stop();
    }

    fn revive_timers(&mut self) -> bool {
        self.timers.revive(&self.cpus)
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        let side_bands = self.timers.descriptors();
        side_bands.chain([self.records.descriptor()]).collect()
    }

    fn read_samples(&mut self) -> (Vec<Sample>, u64) {
        let horizon = monotonic_nanoseconds();
        // A record that one CPU is still writing hides those that others wrote after it.
        self.cpus.wait_for_samples_in_flight();
        (self.records.read(), horizon)
    }

    fn read_events(&mut self, events: &mut Vec<Event>) {
        self.timers.read_events(events);
    }

    fn flip(&mut self) -> Counts {
        self.diagnostics.flush();
        self.counts.flip(&self.cpus)
    }

    fn take_lost_samples(&mut self) -> u64 {
        let lost = self.cpus.lost_samples();
        lost - std::mem::replace(&mut self.lost_reported, lost)
    }

    fn cgroup_path(&mut self, id: u64) -> Option<Arc<str>> {
        self.cgroups.path_of(id)
    }
}
