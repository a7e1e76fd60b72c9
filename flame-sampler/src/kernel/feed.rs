//! Everything that the kernel programs send, behind one handle for the collector.

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use aya::maps::{HashMap, MapData};
use aya_log::EbpfLogger;
use flame_ebpf::{OpenWait, TimedEvent};
use foldhash::HashSet;

use super::control::Controls;
use super::counts::{CountTables, Counts};
use super::load::MAX_THREADS;
use super::programs::SLEEPERS;
use super::records::Records;
use super::sleeper_scan::SleeperScan;
use super::surveyor::Surveyor;
use super::throttling::Throttling;
use super::timers::Timers;
use super::{Cpus, Programs, monotonic_nanoseconds};
use crate::Error;
use crate::sample::{Sample, Surveyed};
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
    pub(super) throttling: Throttling,
    pub(super) controls: Arc<Controls>,
    pub(super) surveyor: Option<Surveyor>,
    pub(super) programs: Arc<Programs>,
    pub(super) look: SleeperScan<File>,
    /// Each counts as a lost sample.
    pub(super) stuck_looks: u64,
    /// By thread. Present in the modes that have waits.
    pub(super) waiting: Option<HashMap<MapData, u64, [u8; size_of::<OpenWait>()]>>,
}

impl Feed {
    pub fn cpus(&self) -> &Arc<Cpus> {
        &self.cpus
    }

    fn count_throttled(&mut self) {
        if let Some(reading) = self.timers.reading() {
            self.throttling.note(reading, self.cpus.samples());
        }
    }
}

impl Source for Feed {
    fn start_timers(&mut self) -> Result<(), Error> {
        self.controls.switch(true);
        self.count_throttled();
        self.surveyor.as_mut().map_or(Ok(()), Surveyor::start)
    }

    fn stop_timers(&mut self) {
        self.count_throttled();
        self.controls.switch(false);
        self.surveyor = None;
        self.timers.stop();
    }

    fn revive_timers(&mut self) -> bool {
        self.surveyor.iter_mut().for_each(Surveyor::revive);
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
        let samples = self.records.read();
        if let Some(surveyor) = &self.surveyor {
            let is_footprint =
                |it: &&Sample| matches!(it.surveyed, Some(Surveyed::Footprint { .. }));
            surveyor.note_footprints(samples.iter().filter(is_footprint).count());
        }
        (samples, horizon)
    }

    fn take_notes(&mut self, notes: &mut Vec<TimedEvent>) {
        notes.append(&mut self.records.notes);
    }

    fn look_at_sleepers(&mut self) -> bool {
        let was_stuck = self.look.is_stuck();
        self.look
            .advance(|| self.programs.begin_iteration(SLEEPERS));
        self.cpus.set_look_stuck(self.look.is_stuck());
        if self.look.is_stuck() && !was_stuck {
            self.stuck_looks += 1;
            tracing::warn!(
                "the memory of a process does not answer, so some threads that were asleep already \
                 are left out until it does"
            );
        }
        matches!(self.look, SleeperScan::UnderWay(_))
    }

    fn is_look_stuck(&self) -> bool {
        self.look.is_stuck()
    }

    fn waiting_threads(&self) -> Option<HashSet<u64>> {
        // The kernel starts the list over whenever the key last read has been removed.
        let mut keys = self.waiting.as_ref()?.keys();
        let listed = keys.by_ref().take(4 * MAX_THREADS as usize);
        let threads = listed.collect::<Result<_, _>>().ok()?;
        keys.next().is_none().then_some(threads)
    }

    fn read_events(&mut self, events: &mut Vec<Event>) {
        self.timers.read_events(events);
    }

    fn flip(&mut self) -> Counts {
        self.diagnostics.flush();
        self.counts.flip(&self.cpus)
    }

    fn take_lost_samples(&mut self) -> u64 {
        self.count_throttled();
        let lost = self.cpus.lost_samples() + self.stuck_looks + self.throttling.lost_samples();
        lost - std::mem::replace(&mut self.lost_reported, lost)
    }

    fn take_survey_losses(&mut self) -> [u64; 2] {
        self.controls.take_survey_losses()
    }

    fn cgroup_path(&mut self, id: u64) -> Option<Arc<str>> {
        self.cgroups.path_of(id)
    }
}
