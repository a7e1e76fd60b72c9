//! The times of samples as `Instant`s, which tick by the same clock but hide its value.

use std::time::{Duration, Instant};

use crate::kernel::monotonic_nanoseconds;

const TRIES: usize = 8;

/// One moment in both forms.
pub(super) struct Clock {
    instant: Instant,
    nanoseconds: u64,
}

impl Clock {
    /// The closest pair of several, as the thread may be preempted between two readings.
    pub fn new() -> Self {
        let read = || {
            (
                monotonic_nanoseconds(),
                Instant::now(),
                monotonic_nanoseconds(),
            )
        };
        let mut closest = read();
        for next in (1..TRIES).map(|_| read()) {
            closest = std::cmp::min_by_key(closest, next, |(before, _, after)| after - before);
        }
        Self {
            instant: closest.1,
            nanoseconds: closest.0.midpoint(closest.2),
        }
    }

    /// `nanoseconds` is a time since this clock was made.
    pub fn instant(&self, nanoseconds: u64) -> Instant {
        self.instant + Duration::from_nanos(nanoseconds.saturating_sub(self.nanoseconds))
    }
}
