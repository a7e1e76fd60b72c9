//! Sums samples in the open window, and moves that into the store.

use std::{collections::BTreeMap, mem, time::Duration};

use anyhow::{Context, Result};
use flame_profile::{Measure, Profile, SampleStats};
use flame_sampler::UnreadRuntime;
use flame_store::{Snapshot, Span, Store, Window};

use crate::{
    clock::{Moment, WindowClock},
    columns,
};

/// A sample is in the sampler, in the open window or in the store, and never in two of them.
pub struct Recorder {
    measure: Measure,
    pub clock: WindowClock,
    /// Later samples are still in the sampler.
    pub drained: Moment,
    resolution: Duration,
    labels: BTreeMap<String, String>,
    open_profile: Profile,
    open_stats: SampleStats,
    store: Store,
    store_is_failing: bool,
    /// Since the start.
    pub stats: SampleStats,
    /// Up to the same moment, as the kernel program counts them.
    pub samples_taken: u64,
    /// The samples of windows that could not be written.
    pub unstored_samples: u64,
    /// Those that ran at the last drain.
    pub unread: Vec<UnreadRuntime>,
    /// Gets each window once the store has it, and must not block.
    pub on_stored: Option<Box<dyn Fn(Window) + Send>>,
}

impl Recorder {
    pub fn new(
        measure: Measure,
        window: Duration,
        labels: BTreeMap<String, String>,
        store: Store,
        now: Moment,
    ) -> Self {
        Self {
            measure,
            clock: WindowClock::new(window, now),
            drained: now,
            resolution: window,
            labels,
            open_profile: Profile::cpu(),
            open_stats: SampleStats::default(),
            store,
            store_is_failing: false,
            stats: SampleStats::default(),
            samples_taken: 0,
            unstored_samples: 0,
            unread: Vec::new(),
            on_stored: None,
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    pub fn snapshot(&self, range: Span) -> Snapshot {
        let span = self.clock.open_span(self.drained);
        let snapshot = self.store.snapshot();
        if self.open_profile.duration.is_none() {
            return snapshot;
        }
        let profile = match range.holds_midpoint_of(span) {
            true => self.open_profile.clone(),
            false => Profile::cpu(),
        };
        snapshot.with_open_window(Window {
            span,
            resolution: self.resolution,
            profile,
            labels: self.labels.clone(),
            stats: self.open_stats,
        })
    }

    pub fn close_window(&mut self, now: Moment) {
        let stored = self.store_open_window(now);
        match (
            &stored,
            mem::replace(&mut self.store_is_failing, stored.is_err()),
        ) {
            (Err(error), false) => tracing::error!("{error:#}; `flamectl status` counts the loss"),
            (Ok(()), true) => tracing::info!("windows are being stored again"),
            _ => {}
        }
    }

    pub fn absorb(
        &mut self,
        profile: Profile,
        stats: SampleStats,
        unread: Vec<UnreadRuntime>,
        until: Moment,
    ) {
        (self.drained, self.unread) = (until, unread);
        self.stats += stats;
        self.open_stats += stats;
        if self.measure == Measure::Memory {
            for (service, _) in columns::killed(&profile).into_values() {
                tracing::warn!(
                    service,
                    "the kernel has killed a process for lack of memory"
                );
            }
        }
        if self.open_profile.duration.is_none() && self.open_profile.is_empty() {
            self.open_profile = profile;
        } else {
            self.open_profile.merge(&profile);
        }
    }

    pub fn store_open_window(&mut self, now: Moment) -> Result<()> {
        let passed = self.clock.open_for(now);
        match self.measure {
            Measure::Cpu => {}
            Measure::Waits => columns::round_waits(&mut self.open_profile),
            Measure::Memory => columns::round_memory(&mut self.open_profile),
        }
        let window = Window {
            span: self.clock.close(now),
            resolution: self.resolution,
            profile: mem::replace(&mut self.open_profile, Profile::cpu()),
            labels: self.labels.clone(),
            stats: mem::take(&mut self.open_stats),
        };
        let stored = self.store.append(&window);
        self.store.prune(passed);
        if stored.is_err() {
            self.unstored_samples += window.stats.samples;
        } else if let Some(on_stored) = &self.on_stored {
            on_stored(window);
        }
        stored.with_context(|| format!("cannot store a window in {}", self.store.path().display()))
    }
}
