//! Timers on the CPUs in place of those of threads.
//!
//! A thread's timer first ticks after a whole period, so it never sees a thread that is briefer. That
//! of a CPU does, but takes privileges and copies the stacks of strangers too, only for them to be
//! dropped. So it stands in only once the threads have proved brief.

use std::io;
use std::ops::Range;

use foldhash::HashSet;

use super::{Events, State, Subject, Watch, switch};
use crate::kernel::monotonic_nanoseconds;

pub(super) struct StandIn {
    /// In monotonic nanoseconds. Around either end both kinds of timers run, and only one counts.
    pub during: Range<u64>,
    /// The ids of the CPUs' timers.
    pub timers: HashSet<u64>,
    /// Those of the threads meanwhile, and those of the CPUs afterwards.
    pub resting: Vec<Watch>,
}

impl StandIn {
    pub fn is_on(&self) -> bool {
        self.during.end == u64::MAX
    }
}

impl Events {
    /// Happens once at most, and only where it is permitted.
    pub fn begin_stand_in(&self) {
        let state = &mut *self.state();
        if !state.is_running || !std::mem::take(&mut state.may_stand_in) {
            return;
        }
        let cpus = Vec::from_iter(state.outputs.keys().copied()).into_iter();
        let opened = cpus.map(|cpu| self.open(Subject::StandIn, cpu, true, state));
        let watches = match opened.collect::<io::Result<Vec<_>>>() {
            Ok(watches) => watches,
            Err(error) => return tracing::debug!("brief threads will count as lost: {error}"),
        };
        let timers = watches.iter().flat_map(|it| &it.timers);
        let stand_in = state.stand_in.insert(StandIn {
            during: monotonic_nanoseconds()..u64::MAX,
            timers: timers.map(|it| it.id()).collect(),
            resting: std::mem::replace(&mut state.watches, watches),
        });
        switch(&mut stand_in.resting, state.turns.current(), false);
    }

    /// For when the target's threads can no longer be told from strangers.
    pub fn end_stand_in(&self) {
        self.state().end_stand_in();
    }

    /// How many samples were chosen, if some of them may have been strangers'.
    pub fn samples_with_strangers(&self) -> Option<u64> {
        let state = self.state();
        state.stand_in.as_ref().map(|_| state.chosen)
    }
}

impl State {
    pub(super) fn end_stand_in(&mut self) {
        self.may_stand_in = false;
        if let Some(stand_in) = self.stand_in.as_mut().filter(|it| it.is_on()) {
            std::mem::swap(&mut self.watches, &mut stand_in.resting);
            switch(&mut self.watches, self.turns.current(), self.is_running);
            stand_in.during.end = monotonic_nanoseconds();
            switch(&mut stand_in.resting, self.turns.current(), false);
        }
    }
}
