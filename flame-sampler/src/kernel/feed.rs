//! Everything that the kernel programs send, behind one handle for the collector.

use std::fs::File;
use std::io::Read;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use aya_log::EbpfLogger;
use flame_ebpf::Note;

use super::control::Switch;
use super::counts::{CountTables, Counts};
use super::records::Records;
use super::timers::Timers;
use super::{Cpus, Programs, monotonic_nanoseconds};
use crate::Error;
use crate::sample::Sample;
use crate::source::Source;
use crate::track::Event;
use crate::track::cgroups::CgroupPaths;

/// Their stacks fit the ring even if all of them have to be copied.
const SLEEPERS_AT_ONCE: usize = 32;

pub(crate) struct Feed {
    pub(super) timers: Timers,
    pub(super) records: Records,
    pub(super) counts: CountTables,
    pub(super) cpus: Arc<Cpus>,
    pub(super) diagnostics: EbpfLogger<&'static dyn log::Log>,
    pub(super) cgroups: CgroupPaths,
    pub(super) lost_reported: u64,
    pub(super) switch: Switch,
    pub(super) programs: Arc<Programs>,
    /// A look at the sleeping threads that is under way.
    pub(super) look: Option<File>,
}

impl Feed {
    pub fn cpus(&self) -> &Arc<Cpus> {
        &self.cpus
    }
}

impl Source for Feed {
    fn start_timers(&mut self) -> Result<(), Error> {
        self.switch.set(true);
        self.timers
            .start()
            .map_err(Error::during("start the timers"))
    }

    fn stop_timers(&mut self) {
        self.switch.set(false);
        self.timers.stop();
    }

    fn revive_timers(&mut self) -> bool {
        self.timers.revive()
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

    fn take_notes(&mut self, notes: &mut Vec<Note>) {
        notes.append(&mut self.records.notes);
    }

    fn look_at_sleepers(&mut self) -> bool {
        let look = (self.look.take()).map_or_else(|| self.programs.begin_look(), Ok);
        let rest = look.and_then(|mut look| {
            let walked = look.read(&mut [0; SLEEPERS_AT_ONCE])?;
            Ok((walked > 0).then_some(look))
        });
        self.look = rest.unwrap_or_else(|error| {
            tracing::warn!("threads that were asleep already are left out: {error}");
            None
        });
        self.look.is_some()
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
