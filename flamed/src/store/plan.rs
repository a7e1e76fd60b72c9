//! Choosing between windows and roll-ups, and cutting a range into slices.

use flame_profile::label;

use super::{
    Query,
    rollup::{HOURS, Level, MINUTES, OVERVIEW},
};
use crate::time::{SECOND, Span, nanos};

/// From this length on, a range has more stacks than anyone can look at.
const LONG_RANGE: i64 = 6 * 3600 * SECOND;

/// Bounds the daemon's memory: the rows and stacks of an answer, past which it is shortened.
const MOST_WHOLE_ENTRIES: usize = 800_000;
/// A row, and the stacks that only it has.
const ENTRIES_A_ROW: usize = 3;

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
    is_filtered: bool,
    /// How many more rows the answer can take whole.
    room: usize,
    pub wants_whole_stacks: bool,
    pub is_overview: bool,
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
        let slice = length.checked_div(query.slices.into()).map(slice_length);
        Self {
            range: query.range,
            slice,
            room: usize::MAX,
            is_overview: !names_a_task
                && match slice {
                    // A shorter range is quick enough with all its functions.
                    Some(slice) => query.overview && slice >= nanos(MINUTES.period),
                    None => length >= LONG_RANGE && query.filters.is_empty() && !query.whole_stacks,
                },
            is_long: length >= LONG_RANGE,
            is_filtered: !query.filters.is_empty(),
            wants_whole_stacks: query.whole_stacks || names_a_task,
        }
    }

    /// Goes on as for a long range once the answer has this many rows and stacks.
    pub fn economize_if_full(&mut self, entries: usize) {
        self.room = MOST_WHOLE_ENTRIES.saturating_sub(entries) / ENTRIES_A_ROW;
        if self.room < HOURS.rows {
            (self.is_long, self.wants_whole_stacks) = (true, false);
        }
    }

    pub fn slice_of(&self, span: Span) -> Option<i64> {
        self.slice.map(|length| span.midpoint().div_euclid(length))
    }

    /// What to try for a shard, best first. A roll-up comes before the windows only if it sums
    /// just the windows that are asked for.
    pub fn sources(&self, shard: Span) -> Vec<Source> {
        let is_exact = |level: &Level| {
            let period = nanos(level.period);
            let cuts = |edge: i64| shard.start < edge && edge < shard.end && edge % period != 0;
            let suits = self.slice.map_or(self.is_long, |slice| slice % period == 0);
            suits && !cuts(self.range.start) && !cuts(self.range.end)
        };
        // What is rare on the host, and so shortened in roll-ups, can be most of what a filter keeps.
        let prefers_windows = self.wants_whole_stacks || (self.is_filtered && !self.is_long);
        match [HOURS, MINUTES].into_iter().find(is_exact) {
            Some(MINUTES) if !prefers_windows && self.is_overview && !self.is_filtered => vec![
                Source::Rollup(OVERVIEW),
                Source::Rollup(MINUTES),
                Source::Windows,
            ],
            Some(level) if !prefers_windows => vec![Source::Rollup(level), Source::Windows],
            _ => vec![Source::Windows, Source::Rollup(MINUTES)],
        }
    }

    /// Whether the sum of a day may stand for its shards.
    pub fn takes_day(&self, day: Span) -> bool {
        let is_inside = self.range.hull(day) == self.range;
        is_inside && self.is_overview && self.slice.is_none()
    }

    /// How many rows of one shard may stay as they are.
    pub fn whole_rows(&self, source: Source) -> usize {
        let may_shorten = self.is_long || self.slice.is_some();
        match source {
            Source::Rollup(OVERVIEW) => OVERVIEW.rows,
            Source::Rollup(HOURS) if !self.is_overview => usize::MAX,
            _ if may_shorten && !self.wants_whole_stacks => HOURS.rows,
            _ => self.room,
        }
    }
}

fn slice_length(at_least: i64) -> i64 {
    let hour = nanos(HOURS.period);
    let mut lengths = SLICE_LENGTHS.into_iter().map(|seconds| seconds * SECOND);
    let whole_hours = ((at_least - 1) / hour + 1).saturating_mul(hour);
    (lengths.find(|&length| length >= at_least)).unwrap_or(whole_hours)
}
