//! Choosing between windows and roll-ups, and cutting a range into slices.

use flame_profile::label;

use super::{
    Query,
    rollup::{HOURS, HOURS_OVERVIEW, Level, MINUTES, MINUTES_OVERVIEW},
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

/// What a query gives up for speed, from least to most.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Economy {
    /// Windows, whole.
    None,
    /// Windows, shortened after the filters. What is rare on the host, and so shortened in
    /// roll-ups, can be most of what a filter keeps.
    Shortening,
    Rollups,
}

pub struct Plan {
    range: Span,
    /// Slices start at multiples of this.
    slice: Option<i64>,
    economy: Economy,
    is_filtered: bool,
    /// How many more rows the answer can take whole.
    room: usize,
    /// Whether any shortening also gives up pids, threads and rare functions.
    pub is_overview: bool,
}

impl Query {
    pub(super) fn needs_whole_stacks(&self) -> bool {
        self.whole_stacks || self.names_a_task()
    }

    fn names_a_task(&self) -> bool {
        let mut filters = self.filters.iter();
        filters.any(|filter| filter.requires(label::PID) || filter.requires(label::THREAD))
    }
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
        let slice = length.checked_div(query.slices.into()).map(slice_length);
        let is_filtered = !query.filters.is_empty();
        let economy = match slice {
            _ if query.needs_whole_stacks() => Economy::None,
            _ if length >= LONG_RANGE => Economy::Rollups,
            None => Economy::None,
            Some(_) if is_filtered => Economy::Shortening,
            Some(_) => Economy::Rollups,
        };
        let is_overview = match slice {
            // A shorter range is quick enough with all its functions.
            Some(slice) => {
                query.overview && slice >= nanos(MINUTES.period) && !query.names_a_task()
            }
            None => economy == Economy::Rollups && !is_filtered,
        };
        Self {
            range: query.range,
            slice,
            economy,
            is_filtered,
            room: usize::MAX,
            is_overview,
        }
    }

    /// Goes on as for a long range once the answer has this many rows and stacks.
    pub fn economize_if_full(&mut self, entries: usize) {
        self.room = MOST_WHOLE_ENTRIES.saturating_sub(entries) / ENTRIES_A_ROW;
        if self.room < HOURS.rows {
            self.economy = Economy::Rollups;
            self.is_overview |= self.slice.is_none() && !self.is_filtered;
        }
    }

    pub fn slice_of(&self, span: Span) -> Option<i64> {
        self.slice.map(|length| span.midpoint().div_euclid(length))
    }

    /// What to try for a shard, best first. A roll-up comes before the windows only if it sums
    /// just the windows that are asked for.
    pub fn sources(&self, shard: Span) -> Vec<Source> {
        let is_exact = |[level, _]: &[Level; 2]| {
            let period = nanos(level.period);
            let cuts = |edge: i64| shard.start < edge && edge < shard.end && edge % period != 0;
            let suits = self.slice.is_none_or(|slice| slice % period == 0);
            suits && !cuts(self.range.start) && !cuts(self.range.end)
        };
        let levels = [[HOURS, HOURS_OVERVIEW], [MINUTES, MINUTES_OVERVIEW]];
        match levels.into_iter().find(is_exact) {
            Some([level, overview]) if self.economy == Economy::Rollups => {
                let overview = (self.is_overview && !self.is_filtered).then_some(overview);
                let rollups = overview.into_iter().chain([level]).map(Source::Rollup);
                rollups.chain([Source::Windows]).collect()
            }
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
        match source {
            Source::Rollup(MINUTES_OVERVIEW) => MINUTES.rows,
            Source::Rollup(HOURS) if !self.is_overview => usize::MAX,
            _ if self.economy == Economy::None => self.room,
            _ => HOURS.rows,
        }
    }
}

fn slice_length(at_least: i64) -> i64 {
    let hour = nanos(HOURS.period);
    let mut lengths = SLICE_LENGTHS.into_iter().map(|seconds| seconds * SECOND);
    let whole_hours = ((at_least - 1) / hour + 1).saturating_mul(hour);
    (lengths.find(|&length| length >= at_least)).unwrap_or(whole_hours)
}
