//! A program that samples itself.
//!
//! ```no_run
//! use flame_sampler::inside::SelfSampler;
//! # fn work() {}
//!
//! let mut sampler = SelfSampler::on_cpu_clock(999)?;
//! sampler.start()?;
//! work();
//! let recording = sampler.stop();
//! recording.write_svg(std::fs::File::create("work.svg")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It uses plain perf events, so it needs no privileges where `kernel.perf_event_paranoid` is 2 or
//! less, and it starts no helper process.

mod clock;
mod feed;
mod reader;
mod recording;
mod sample;
mod symbols;
mod walker;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use feed::Feed;
use reader::Reader;
pub use recording::Recording;
pub use sample::Sample;
pub use symbols::Symbol;

use crate::{Backend, Error, Mode, Options, Target, Trigger, kernel, track};

/// Samples every thread of this process, present and future, between [`start`](Self::start) and
/// [`stop`](Self::stop). Making one reads the unwind tables of all loaded code, so keep it for reuse.
pub struct SelfSampler {
    feed: Arc<Mutex<Feed>>,
    mode: Mode,
    started: Option<Instant>,
    _reader: Reader,
}

impl SelfSampler {
    /// For `hz` samples in each second that a thread runs, up to [`MAX_HZ`](crate::MAX_HZ).
    pub fn on_cpu_clock(hz: u32) -> Result<Self, Error> {
        Self::open(Mode::Cpu, hz)
    }

    /// For samples of an event. `hz` is the rate to aim for if the trigger has no period.
    pub fn on_event(trigger: Trigger, hz: u32) -> Result<Self, Error> {
        Self::open(Mode::Event(trigger), hz)
    }

    /// Starts sampling, unless it is running.
    pub fn start(&mut self) -> Result<(), Error> {
        let mut feed = lock(&self.feed);
        self.started.get_or_insert_with(Instant::now);
        feed.start()
    }

    /// Stops sampling, and returns what was sampled since the start. It can be started again.
    pub fn stop(&mut self) -> Recording {
        let mut feed = lock(&self.feed);
        feed.stop();
        let duration = self.started.take().map(|started| started.elapsed());
        Recording::new(feed.take(), self.mode, duration.unwrap_or_default())
    }

    fn open(mode: Mode, hz: u32) -> Result<Self, Error> {
        // No command is spawned, so this target follows only the threads that the feed adds.
        let mut options = Options::new(Target::Spawned, hz);
        (options.backend, options.mode) = (Backend::PerfEvents, mode);
        options.check()?;
        track::procfs::check_namespace()?;
        kernel::check_architecture()?;
        let feed = Arc::new(Mutex::new(Feed::open(&options)?));
        // The reader comes first, so that it inherits no event and can be left out.
        let reader = Reader::start(Arc::clone(&feed))?;
        lock(&feed).follow_threads_except(reader.thread_id)?;
        Ok(Self {
            feed,
            mode,
            started: None,
            _reader: reader,
        })
    }
}

impl std::fmt::Debug for SelfSampler {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (formatter.debug_struct("SelfSampler"))
            .field("mode", &self.mode)
            .field("started", &self.started)
            .finish_non_exhaustive()
    }
}

fn lock(feed: &Mutex<Feed>) -> MutexGuard<'_, Feed> {
    feed.lock().unwrap_or_else(PoisonError::into_inner)
}
