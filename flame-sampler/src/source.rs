//! Where the collector gets samples and process events from: eBPF, or plain perf events.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use flame_ebpf::TimedEvent;
use foldhash::HashSet;

use crate::Error;
use crate::kernel::Counts;
use crate::sample::Sample;
use crate::track::Event;

pub(crate) trait Source: Send {
    fn start_timers(&mut self) -> Result<(), Error>;

    fn stop_timers(&mut self);

    /// Follows CPU hot-plugging. Returns true if events may have been missed.
    fn revive_timers(&mut self) -> bool;

    /// What to poll for work.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;

    /// The samples that wait, and the time up to which no more will come.
    fn read_samples(&mut self) -> (Vec<Sample>, u64);

    /// Appends the notes that came with the samples last read.
    fn take_notes(&mut self, _notes: &mut Vec<TimedEvent>) {}

    /// Walks some of the threads that sleep, and returns whether more are left.
    fn look_at_sleepers(&mut self) -> bool {
        false
    }

    /// Whether a process holds up the look, which a later call can then finish.
    fn is_look_stuck(&self) -> bool {
        false
    }

    /// The threads whose return to a CPU is yet to be noted, if they can be listed.
    fn waiting_threads(&self) -> Option<HashSet<u64>> {
        None
    }

    /// Appends the events that wait, which include all that came before the samples last read.
    fn read_events(&mut self, events: &mut Vec<Event>);

    /// The samples that were only counted since the last call.
    fn flip(&mut self) -> Counts;

    fn take_lost_samples(&mut self) -> u64;

    /// Of waits, and of memory.
    fn take_survey_losses(&mut self) -> [u64; 2] {
        [0; 2]
    }

    /// The path of the cgroup that a sample's `cgroup_id` stands for.
    fn cgroup_path(&mut self, id: u64) -> Option<Arc<str>>;
}
