//! Comparing the times of files with those of events, which are in monotonic nanoseconds.

use std::sync::LazyLock;

use rustix::fs::StatxTimestamp;
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::kernel::monotonic_nanoseconds;

const SECOND: i128 = 1_000_000_000;
/// Files are stamped by a clock that moves only at the scheduler's ticks.
static TICK: LazyLock<i128> = LazyLock::new(|| nanoseconds(clock_getres(ClockId::RealtimeCoarse)));

/// By the wall clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileTime {
    seconds: i64,
    nanoseconds: u32,
}

impl FileTime {
    pub fn new(seconds: i64, nanoseconds: u32) -> Self {
        Self {
            seconds,
            nanoseconds,
        }
    }

    /// Whether it is surely between `event` and now. A time in the future is another clock's.
    pub fn is_after(self, event: u64) -> bool {
        (0..age_of(event)).contains(&self.age())
    }

    /// Whether it is surely before `event`.
    pub fn is_before(self, event: u64) -> bool {
        self.age() - self.lag() > age_of(event)
    }

    pub fn may_be_after(self, event: u64) -> bool {
        self.age() >= 0 && !self.is_before(event)
    }

    /// Some file systems keep whole seconds, or even ones.
    pub fn is_rounded(self) -> bool {
        self.nanoseconds == 0
    }

    fn age(self) -> i128 {
        let now = nanoseconds(clock_gettime(ClockId::Realtime));
        now - i128::from(self.seconds) * SECOND - i128::from(self.nanoseconds)
    }

    /// A tick can be late by most of another.
    fn lag(self) -> i128 {
        2 * if self.is_rounded() { SECOND } else { *TICK }
    }
}

impl From<StatxTimestamp> for FileTime {
    fn from(time: StatxTimestamp) -> Self {
        Self::new(time.tv_sec, time.tv_nsec)
    }
}

fn age_of(event: u64) -> i128 {
    i128::from(monotonic_nanoseconds()) - i128::from(event)
}

fn nanoseconds(time: Timespec) -> i128 {
    i128::from(time.tv_sec) * SECOND + i128::from(time.tv_nsec)
}
