//! The stretch of time that the samples cover.

use std::time::Duration;

/// perf sorts its samples. If more than one in so many goes back, the times are `--deltatime`'s.
const SAMPLES_PER_STEP_BACK: u64 = 10;

/// Times are in nanoseconds.
#[derive(Default)]
pub(super) struct Span {
    samples: u64,
    steps_back: u64,
    first: u64,
    previous: u64,
    earliest: u64,
    latest: u64,
}

impl Span {
    /// Notes a sample's time, and returns how long after the first sample it is.
    pub fn add(&mut self, time: u64) -> Duration {
        if self.samples == 0 {
            (self.first, self.earliest) = (time, time);
        }
        self.samples += 1;
        self.steps_back += u64::from(time < self.previous);
        self.previous = time;
        self.earliest = self.earliest.min(time);
        self.latest = self.latest.max(time);
        Duration::from_nanos(time.saturating_sub(self.first))
    }

    /// From the first sample to the last, and the time that led up to the first.
    pub fn duration(&self, lead: Duration) -> Option<Duration> {
        let is_sorted = self.steps_back * SAMPLES_PER_STEP_BACK <= self.samples;
        (is_sorted && self.latest > self.earliest)
            .then(|| Duration::from_nanos(self.latest - self.earliest).saturating_add(lead))
    }
}
