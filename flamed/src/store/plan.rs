//! Choosing between windows and roll-ups, and cutting a range into slices.

use flame_profile::label;

use super::{
    Query,
    rollup::{HOURS, Level, MINUTES},
};
use crate::time::{SECOND, Span, nanos};

/// From this length on, a range has more stacks than anyone can look at.
const LONG_RANGE: i64 = 6 * 3600 * SECOND;

/// In seconds. Each divides an hour, and is a whole number of minutes or divides one.
const SLICE_LENGTHS: [i64; 12] = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800];

/// Where a shard's samples are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Windows,
    Rollup(Level),
}

pub struct Plan {
    range: Span,
    /// Slices start at multiples of this.
    slice: Option<i64>,
    is_long: bool,
    pub wants_whole_stacks: bool,
}

impl Plan {
    /// `history` is the hull of all windows, to which the range is cut.
    pub fn new(query: &Query, history: Option<Span>) -> Self {
        let history = history.unwrap_or(query.range);
        let (start, end) = (
            query.range.start.max(history.start),
            query.range.end.min(history.end),
        );
        let length = end.saturating_sub(start);
        let names_a_task = (query.filters.iter())
            .any(|filter| filter.requires(label::PID) || filter.requires(label::THREAD));
        Self {
            range: query.range,
            slice: length.checked_div(query.slices.into()).map(slice_length),
            is_long: length >= LONG_RANGE,
            wants_whole_stacks: query.whole_stacks || names_a_task,
        }
    }

    /// Goes on as for a long range, to bound the size of the answer.
    pub fn economize(&mut self) {
        (self.is_long, self.wants_whole_stacks) = (true, false);
    }

    pub fn slice_of(&self, span: Span) -> Option<i64> {
        self.slice.map(|length| span.midpoint().div_euclid(length))
    }

    /// What to try for a shard, best first. A roll-up comes before the windows only if it sums
    /// just the windows that are asked for.
    pub fn sources(&self, shard: Span) -> [Source; 2] {
        let is_exact = |level: &Level| {
            let period = nanos(level.period);
            let cuts = |edge: i64| shard.start < edge && edge < shard.end && edge % period != 0;
            let suits = self.slice.map_or(self.is_long, |slice| slice % period == 0);
            suits && !cuts(self.range.start) && !cuts(self.range.end)
        };
        match [HOURS, MINUTES].into_iter().find(is_exact) {
            Some(level) if !self.wants_whole_stacks => [Source::Rollup(level), Source::Windows],
            _ => [Source::Windows, Source::Rollup(MINUTES)],
        }
    }

    /// How many rows of one shard and slice may stay as they are.
    pub fn detail(&self, source: Source) -> usize {
        match (source, self.slice) {
            _ if !self.is_long || self.wants_whole_stacks => usize::MAX,
            (Source::Windows, None) => HOURS.detail,
            (Source::Windows, Some(_)) => MINUTES.detail,
            (Source::Rollup(_), _) => usize::MAX,
        }
    }
}

fn slice_length(at_least: i64) -> i64 {
    let hour = nanos(HOURS.period);
    let mut lengths = SLICE_LENGTHS.into_iter().map(|seconds| seconds * SECOND);
    let whole_hours = ((at_least - 1) / hour + 1).saturating_mul(hour);
    (lengths.find(|&length| length >= at_least)).unwrap_or(whole_hours)
}
