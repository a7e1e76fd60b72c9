//! Moves samples from the sampler, through the open window, into the store.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use flame_profile::Profile;
use flame_profile::SampleStats;
use flame_sampler::{Batch, Mode, Options, Sampler, UnreadRuntime};
use tokio::sync::{Notify, watch};

use crate::{
    clock::{Moment, WindowClock},
    wait_columns,
};
use flame_store::{SECOND, Snapshot, Span, Store, WallTime, Window};

const ROLLUP_PAUSE: Duration = Duration::from_secs(5);
/// Patience is counted in naps, which a starved host stretches as it stretches the drain.
const NAP: Duration = Duration::from_millis(10);
/// Naming the newest samples takes milliseconds, unless they have met a large new file.
const QUERY_PATIENCE: Duration = Duration::from_secs(1);

/// A recorder for async code. No one holds it while draining the sampler, reading shards or talking
/// to a client.
#[derive(Clone)]
pub struct SharedRecorder(Arc<Shared>);

struct Shared {
    recorder: Mutex<Recorder>,
    /// `None` once stopped. Whoever drains holds it until the batch is in the open window.
    sampler: Mutex<Option<Sampler>>,
    drains: watch::Sender<Drains>,
    drain_wanted: Notify,
}

/// When drains began.
#[derive(Clone, Copy)]
struct Drains {
    finished: Instant,
    running: Option<Instant>,
}

/// The history as far as its samples have names.
pub struct Newest {
    pub snapshot: Snapshot,
    /// The range to answer for.
    pub range: Span,
    /// Later samples are still in the sampler, so their time is no gap.
    pub until: WallTime,
    /// Says so if the range lacks those.
    pub warning: Option<String>,
    pub unread: Vec<UnreadRuntime>,
}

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
        (self.0.recorder.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    /// Has the samples so far moved into the open window, and returns whether that took less than
    /// `patience`.
    pub async fn catch_up(&self, patience: Duration) -> bool {
        let asked = Instant::now();
        self.0.drain_wanted.notify_one();
        if self.draining_for() > patience {
            return false;
        }
        let mut drains = self.0.drains.subscribe();
        for _ in 0..patience.as_nanos() / NAP.as_nanos() {
            let caught_up = drains.wait_for(|drains| drains.finished >= asked);
            if tokio::time::timeout(NAP, caught_up).await.is_ok() {
                return true;
            }
        }
        false
    }

    /// The age of the drain that is running, or zero.
    pub fn draining_for(&self) -> Duration {
        (self.0.drains.borrow().running).map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Every window. The open one has its samples only if `range` holds it, as one that
    /// `is_until_now` does however long the request took.
    pub async fn newest(&self, mut range: Span, is_until_now: bool) -> Result<Newest> {
        let asked = Moment::now();
        let open = self.with(move |recorder| Ok(recorder.clock.open_span(asked)));
        let is_wanted = is_until_now || range.overlaps(open.await?);
        let is_late = is_wanted && !self.catch_up(QUERY_PATIENCE).await;
        self.with(move |recorder| {
            let until = recorder.drained.wall;
            if is_until_now {
                range.end = range.end.max(until);
            }
            let lag = asked.wall.min(range.end) - until.max(range.start);
            let warning = (is_late && lag > 0).then(|| {
                format!(
                    "the last {:.1} s of the range are left out, as flamed is still naming their \
                     frames; ask again in a moment",
                    lag as f64 / SECOND as f64
                )
            });
            Ok(Newest {
                snapshot: recorder.snapshot(range),
                range,
                until,
                warning,
                unread: recorder.unread.clone(),
            })
        })
        .await
    }

    /// Ends sampling and stores the open window, also if the sampler has failed.
    pub async fn stop(&self) -> Result<()> {
        let shared = self.clone();
        let stop = move || {
            let sampler = shared.sampler().take().context("flamed is stopping")?;
            let now = Moment::now();
            let last = sampler.stop();
            let mut recorder = shared.lock();
            let stopped = last.map(|batch| recorder.absorb(batch, now));
            recorder.store_open_window(now)?;
            Ok(stopped?)
        };
        tokio::task::spawn_blocking(stop).await?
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
                flame_store::release_free_memory();
            }
            tokio::time::sleep(ROLLUP_PAUSE).await;
        }
    }

    async fn close_windows(&self) -> Result<()> {
        let remaining = |recorder: &mut Recorder| Ok(recorder.clock.remaining(Moment::now()));
        let mut due = Instant::now() + self.with(remaining).await?;
        loop {
            let _ = tokio::time::timeout_at(due.into(), self.0.drain_wanted.notified()).await;
            let (shared, closes) = (self.clone(), Instant::now() >= due);
            tokio::task::spawn_blocking(move || shared.drain(closes)).await??;
            if closes {
                due = Instant::now() + self.with(remaining).await?;
            }
        }
    }

    fn sampler(&self) -> MutexGuard<'_, Option<Sampler>> {
        (self.0.sampler.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves the samples taken so far into the open window. This alone waits for the parser.
    fn drain(&self, closes_window: bool) -> Result<()> {
        let sampler = self.sampler();
        let sampler = sampler.as_ref().context("flamed is stopping")?;
        let (began, now, taken) = (Instant::now(), Moment::now(), sampler.samples_taken());
        self.0.drains.send_modify(|it| it.running = Some(began));
        let batch = sampler.drain()?;
        let mut recorder = self.lock();
        recorder.samples_taken = taken;
        recorder.absorb(batch, now);
        self.0.drains.send_replace(Drains {
            finished: began,
            running: None,
        });
        if closes_window {
            recorder.close_window(now);
        }
        Ok(())
    }
}

/// A sample is in the sampler, in the open window or in the store, and never in two of them.
pub struct Recorder {
    mode: Mode,
    clock: WindowClock,
    /// Later samples are still in the sampler.
    drained: Moment,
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
    pub fn start(
        window: Duration,
        labels: BTreeMap<String, String>,
        options: Options,
        store: Store,
    ) -> Result<SharedRecorder> {
        let mode = options.mode;
        let sampler = Sampler::start(options)?;
        let now = Moment::now();
        let recorder = Self {
            mode,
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
        };
        Ok(SharedRecorder(Arc::new(Shared {
            recorder: Mutex::new(recorder),
            sampler: Mutex::new(Some(sampler)),
            drains: watch::Sender::new(Drains {
                finished: Instant::now(),
                running: None,
            }),
            drain_wanted: Notify::new(),
        })))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    fn snapshot(&self, range: Span) -> Snapshot {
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

    fn close_window(&mut self, now: Moment) {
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

    fn absorb(&mut self, mut batch: Batch, until: Moment) {
        self.drained = until;
        if self.mode == Mode::OffCpu {
            wait_columns::waits_as_stored(&mut batch.profile);
        }
        self.unread = batch.unread;
        self.unread.retain(|it| !it.has_ended);
        self.stats += batch.stats;
        self.open_stats += batch.stats;
        if self.open_profile.duration.is_none() && self.open_profile.is_empty() {
            self.open_profile = batch.profile;
        } else {
            self.open_profile.merge(&batch.profile);
        }
    }

    fn store_open_window(&mut self, now: Moment) -> Result<()> {
        let passed = self.clock.open_for(now);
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
