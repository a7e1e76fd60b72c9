//! Moves samples from the sampler, through the open window, into the store.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use flame_profile::Profile;
use flame_proto::v1::SampleStats;
use flame_sampler::{Batch, Mode, Options, Sampler};

use crate::{
    history,
    settings::Settings,
    store::{Snapshot, Store, Window},
    time::{Moment, Span, WindowClock},
};

const ROLLUP_PAUSE: Duration = Duration::from_secs(5);

/// A recorder for async code. No one holds it while reading shards or talking to a client.
#[derive(Clone)]
pub struct SharedRecorder(Arc<Mutex<Recorder>>);

impl SharedRecorder {
    /// Runs `work`, which may block, on a thread of its own.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Recorder) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let recorder = self.clone();
        tokio::task::spawn_blocking(move || work(&mut recorder.lock())).await?
    }

    /// For a thread that may block.
    pub fn lock(&self) -> MutexGuard<'_, Recorder> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Closes each window when it is due, and rolls up old ones. Returns only when the sampler fails.
    pub async fn keep_closing_windows(&self) -> Result<()> {
        tokio::try_join!(self.close_windows(), self.roll_up()).map(drop)
    }

    async fn roll_up(&self) -> Result<()> {
        loop {
            let jobs = self.with(|recorder| Ok(recorder.store.rollup_jobs()));
            for job in jobs.await? {
                match tokio::task::spawn_blocking(|| job.run()).await? {
                    Ok(rollup) => {
                        let add = |recorder: &mut Recorder| {
                            recorder.store.add_rollup(rollup);
                            Ok(())
                        };
                        self.with(add).await?;
                    }
                    Err(error) => tracing::debug!("cannot roll up a shard now: {error}"),
                }
                crate::usage::release_free_memory();
            }
            tokio::time::sleep(ROLLUP_PAUSE).await;
        }
    }

    async fn close_windows(&self) -> Result<()> {
        let remaining = |recorder: &mut Recorder| Ok(recorder.clock.remaining(Moment::now()));
        loop {
            tokio::time::sleep(self.with(remaining).await?).await;
            self.with(Recorder::close_window).await?;
        }
    }
}

/// A sample is in the sampler, in the open window or in the store, and never in two of them.
pub struct Recorder {
    /// `None` once stopped.
    sampler: Option<Sampler>,
    records_waits: bool,
    clock: WindowClock,
    resolution: Duration,
    labels: BTreeMap<String, String>,
    open_profile: Profile,
    open_stats: SampleStats,
    store: Store,
    store_is_failing: bool,
    /// Since the start.
    pub stats: SampleStats,
    /// The samples of windows that could not be written.
    pub unstored_samples: u64,
}

impl Recorder {
    pub fn start(settings: &Settings, options: Options, store: Store) -> Result<SharedRecorder> {
        let recorder = Self {
            records_waits: options.mode == Mode::OffCpu,
            sampler: Some(Sampler::start(options)?),
            clock: WindowClock::new(settings.window, Moment::now())
                .after_history(store.snapshot().shard_spans()),
            resolution: settings.window,
            labels: settings.labels(),
            open_profile: Profile::cpu(),
            open_stats: SampleStats::default(),
            store,
            store_is_failing: false,
            stats: SampleStats::default(),
            unstored_samples: 0,
        };
        Ok(SharedRecorder(Arc::new(Mutex::new(recorder))))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    /// Since the start, as the kernel program counts them.
    pub fn samples_taken(&self) -> u64 {
        self.sampler.as_ref().map_or(0, Sampler::samples_taken)
    }

    /// Moves the samples taken so far into the open window.
    pub fn drain(&mut self) -> Result<()> {
        let batch = self
            .sampler
            .as_ref()
            .context("flamed is stopping")?
            .drain()?;
        self.absorb(batch);
        Ok(())
    }

    /// Every window up to `now`. The open one has its samples only if `range` holds it.
    pub fn snapshot(&mut self, range: Span, now: Moment) -> Result<Snapshot> {
        let span = self.clock.open_span(now);
        let mut profile = Profile::cpu();
        if range.holds_midpoint_of(span) {
            self.drain()?;
            profile = self.open_profile.clone();
        }
        Ok(self.store.snapshot().with_open_window(Window {
            span,
            resolution: self.resolution,
            profile,
            labels: self.labels.clone(),
            stats: self.open_stats,
        }))
    }

    /// Ends sampling and stores the open window, also if the sampler has failed.
    pub fn stop(&mut self) -> Result<()> {
        let now = Moment::now();
        let last = self.sampler.take().context("flamed is stopping")?.stop();
        let stopped = last.map(|batch| self.absorb(batch));
        self.store_open_window(now)?;
        Ok(stopped?)
    }

    fn close_window(&mut self) -> Result<()> {
        let now = Moment::now();
        self.drain()?;
        let stored = self.store_open_window(now);
        match (
            &stored,
            mem::replace(&mut self.store_is_failing, stored.is_err()),
        ) {
            (Err(error), false) => tracing::error!("{error:#}; `flamectl status` counts the loss"),
            (Ok(()), true) => tracing::info!("windows are being stored again"),
            _ => {}
        }
        self.store.prune(self.clock.trusted_time(now));
        Ok(())
    }

    fn absorb(&mut self, mut batch: Batch) {
        if self.records_waits {
            history::waits_as_stored(&mut batch.profile);
        }
        let mut stats = SampleStats::default();
        flame_proto::add_stats!(stats, batch.stats);
        self.stats += stats;
        self.open_stats += stats;
        if self.open_profile.duration.is_none() && self.open_profile.is_empty() {
            self.open_profile = batch.profile;
        } else {
            self.open_profile.merge(&batch.profile);
        }
    }

    fn store_open_window(&mut self, now: Moment) -> Result<()> {
        let window = Window {
            span: self.clock.close(now),
            resolution: self.resolution,
            profile: mem::replace(&mut self.open_profile, Profile::cpu()),
            labels: self.labels.clone(),
            stats: mem::take(&mut self.open_stats),
        };
        let stored = self.store.append(&window);
        if stored.is_err() {
            self.unstored_samples += window.stats.samples;
        }
        stored.with_context(|| format!("cannot store a window in {}", self.store.path().display()))
    }
}
