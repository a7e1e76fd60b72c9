//! Wall time.

use std::time::Duration;

/// Nanoseconds since 1970 by the wall clock, which can step either way.
pub type WallTime = i64;

/// In the unit of [`WallTime`].
pub const SECOND: i64 = 1_000_000_000;

/// A duration in the unit of [`WallTime`]; 292 years at most.
pub fn nanos(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// From `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: WallTime,
    pub end: WallTime,
}

impl Span {
    pub const ALL: Self = Self {
        start: WallTime::MIN,
        end: WallTime::MAX,
    };

    pub fn midpoint(self) -> WallTime {
        self.start.midpoint(self.end)
    }

    pub fn holds_midpoint_of(self, other: Span) -> bool {
        (self.start..self.end).contains(&other.midpoint())
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The shortest span that holds both.
    pub fn hull(self, other: Span) -> Span {
        Span {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }

    /// The parts of this span that none of `covered` holds, in order.
    pub fn without(self, mut covered: Vec<Span>) -> Vec<Span> {
        covered.sort_unstable();
        covered.push(Span {
            start: self.end,
            end: self.end,
        });
        let mut gaps = Vec::new();
        let mut start = self.start;
        for span in covered {
            let end = span.start.min(self.end);
            if start < end {
                gaps.push(Span { start, end });
            }
            start = start.max(span.end);
        }
        gaps
    }
}
