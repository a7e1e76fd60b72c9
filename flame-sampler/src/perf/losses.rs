//! Counting the samples that did not fit a ring, those that the kernel declined to take, and those
//! that threads were due when they ended.

use std::time::Duration;

use flame_symbols::perf::abi::EventRecord as Record;
use foldhash::HashMap;

/// Throttling ends at the next scheduler tick, unless the thread has left the CPU by then.
const LONGEST_TICK: Duration = Duration::from_millis(10);
/// Ended threads matter once they have taken so many samples with them, and this part of all.
const MATERIAL_SAMPLES: f64 = 4.0;
const MATERIAL_SHARE: f64 = 0.02;

/// What the timers have counted themselves, in samples.
#[derive(Default)]
pub(crate) struct Tally {
    /// Their ticks that did not fit a ring, or 0 where the kernel cannot be asked.
    pub lost: f64,
    /// How far the timers of threads have run.
    pub run: f64,
}

pub(crate) struct Losses {
    /// Of the timer whose turn it is.
    pub samples_per_tick: f64,
    /// The samples that the ticks of threads' timers stand for.
    pub ticked: f64,
    /// The part of the ticks that is the target's, where the timers of CPUs have stood in.
    pub own_share: f64,
    /// Each has taken with it the part of a period that its timers had run.
    ended_threads: u64,
    period: Duration,
    /// The sum of the rings' `LOST` records, each of which waits for a later sample that fits.
    announced: f64,
    /// By CPU, the event that was throttled last, and when.
    throttled: HashMap<usize, (u64, u64)>,
    throttled_time: Duration,
    reported: u64,
}

impl Losses {
    pub fn new(period: Duration) -> Self {
        Self {
            samples_per_tick: 1.0,
            ticked: 0.0,
            own_share: 1.0,
            ended_threads: 0,
            period,
            announced: 0.0,
            throttled: HashMap::default(),
            throttled_time: Duration::ZERO,
            reported: 0,
        }
    }

    /// Counts the end of a thread, of any process or of `only` that one.
    pub fn note_end(&mut self, record: &Record<'_>, only: Option<u32>) {
        let is_end =
            matches!(record, Record::Exit(it) if only.is_none_or(|pid| pid == it.pid as u32));
        self.ended_threads += u64::from(is_end);
    }

    /// Whether threads end so often that their own timers miss much of their time.
    pub fn are_threads_brief(&self) -> bool {
        let expected = self.ended_threads as f64 * self.samples_per_tick / 2.0;
        expected > MATERIAL_SAMPLES.max(MATERIAL_SHARE * self.ticked)
    }

    pub fn note_lost(&mut self, ticks: u64) {
        self.announced += ticks as f64 * self.samples_per_tick;
    }

    pub fn note_throttle(&mut self, cpu: usize, event: u64, time: u64) {
        if self.throttled.is_empty() {
            tracing::warn!(
                "the kernel is throttling the timers; sample at a rate below half of \
                 kernel.perf_event_max_sample_rate"
            );
        }
        self.throttled.insert(cpu, (event, time));
    }

    pub fn note_unthrottle(&mut self, cpu: usize, event: u64, time: u64) {
        if let Some((_, since)) = self.throttled.get(&cpu).filter(|it| it.0 == event) {
            let length = Duration::from_nanos(time.saturating_sub(*since));
            self.throttled_time += length.min(LONGEST_TICK);
        }
    }

    /// The losses since the last call.
    pub fn take(&mut self, tally: &Tally) -> u64 {
        let untaken = self.throttled_time.div_duration_f64(self.period).floor();
        let missed = self.announced.max(tally.lost) + untaken;
        let total = missed * self.own_share + self.with_ended_threads(tally.run, missed);
        let new = (total.round() as u64).saturating_sub(self.reported);
        self.reported += new;
        new
    }

    fn with_ended_threads(&self, run: f64, missed: f64) -> f64 {
        // The timers also run, without ticks, in a kernel that may not be sampled.
        let most = self.ended_threads as f64 * self.samples_per_tick;
        let unticked = (run - self.ticked - missed).min(most);
        // Every recording ends between two ticks.
        if unticked > MATERIAL_SAMPLES {
            unticked
        } else {
            0.0
        }
    }
}
