//! Counting the samples that did not fit a ring, and those that the kernel declined to take.

use std::time::Duration;

use foldhash::HashMap;

/// Throttling ends at the next scheduler tick, unless the thread has left the CPU by then.
const LONGEST_TICK: Duration = Duration::from_millis(10);

pub(crate) struct Losses {
    /// Of the timer whose turn it is.
    pub samples_per_tick: f64,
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
            period,
            announced: 0.0,
            throttled: HashMap::default(),
            throttled_time: Duration::ZERO,
            reported: 0,
        }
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

    /// The losses since the last call. `counted` is the events' own total, where they keep one.
    pub fn take(&mut self, counted: f64) -> u64 {
        let untaken = self.throttled_time.div_duration_f64(self.period) as u64;
        let total = self.announced.max(counted).round() as u64 + untaken;
        total.saturating_sub(std::mem::replace(&mut self.reported, total))
    }
}
