//! Choosing between windows and roll-ups, cutting a range into slices, and how far to thin.

use flame_profile::thin::Budget;

use super::{
    Query,
    rollup::{HOURS, Level, MINUTES},
};
use crate::time::{SECOND, Span, nanos};

/// From this length on, a range has more stacks than anyone can look at.
const LONG_RANGE: i64 = 6 * 3600 * SECOND;

/// The rows and stacks past which an answer is thinned. They bound the daemon's memory.
const MOST_WHOLE_ENTRIES: usize = 800_000;
const MOST_QUICK_ENTRIES: usize = 200_000;
/// A row, and the stacks that only it has.
const ENTRIES_A_ROW: usize = 3;

const QUICK: Budget = Budget {
    functions: 100_000,
    ..HOURS.budget
};
const WHOLE: Budget = Budget {
    rows: 2 * QUICK.rows,
    keeps_threads: true,
    ..QUICK
};

/// A shard's part of an answer's rows is that of its time, but no less than this.
const LEAST_SHARE: f64 = 1.0 / 8.0;

/// In seconds. Each divides an hour, and is a whole number of minutes or divides one.
const SLICE_LENGTHS: [i64; 12] = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800];

/// Where a shard's samples are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Windows,
    Rollup(Level),
}

/// What is thinned to keep an answer small.
#[derive(Clone, Copy)]
pub enum Economy {
    /// Each shard's sum, and the answer whenever it has grown large.
    Quick(Budget),
    /// The answer, once it is very large.
    Whole,
    /// Each slice by itself, in a shard with more than so many rows. The client follows callers
    /// through time, so no weight may move from one slice's stack to another's.
    BySlice { rows_a_shard: usize },
}

#[derive(Clone, Copy)]
pub struct Plan {
    range: Span,
    /// Slices start at multiples of this.
    slice: Option<i64>,
    prefers_rollups: bool,
    /// The nanoseconds of the range that shards cover, if they share one budget. What a filter
    /// keeps is mostly small, and each shard has the whole budget for it.
    shared_time: Option<f64>,
    pub economy: Economy,
    /// How many shards or days are in memory at once, each read by a thread of its own.
    pub reads_at_once: usize,
}

impl Plan {
    /// `history` is the hull of all windows, to which the range is cut. `shards` overlap it.
    pub fn new(query: &Query, history: Option<Span>, shards: &[Span]) -> Self {
        let history = history.unwrap_or(query.range);
        let (start, end) = (
            query.range.start.max(history.start),
            query.range.end.min(history.end),
        );
        let length = end.saturating_sub(start);
        let slice = length.checked_div(query.slices.into()).map(slice_length);
        let is_long = length >= LONG_RANGE;
        let economy = match slice {
            Some(_) if query.whole_stacks && !query.overview => Economy::BySlice {
                rows_a_shard: MOST_WHOLE_ENTRIES / ENTRIES_A_ROW / shards.len().max(1),
            },
            _ if query.whole_stacks || query.names_a_task() => Economy::Whole,
            None if !is_long => Economy::Whole,
            // Those who are shown no kernel frames always have a filter, on their own processes.
            _ => Economy::Quick(Budget {
                keeps_user_leaves: !query.filters.is_empty(),
                ..QUICK
            }),
        };
        let overlap = |shard: &Span| shard.end.min(end).saturating_sub(shard.start.max(start));
        Self {
            range: query.range,
            shared_time: (query.filters.is_empty())
                .then(|| shards.iter().map(|it| overlap(it) as f64).sum()),
            slice,
            // What is rare on the host, and so thinned in roll-ups, can be all that a filter keeps.
            prefers_rollups: matches!(economy, Economy::Quick(_))
                && (is_long || query.filters.is_empty()),
            economy,
            // Only these sums are sure to be small.
            reads_at_once: match economy {
                Economy::Quick(_) if is_long => 3,
                _ => 1,
            },
        }
    }

    /// Once an answer has had to be thinned, windows would add little to it.
    pub fn prefer_rollups(&mut self) {
        self.prefers_rollups |= !matches!(self.economy, Economy::Quick(_));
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
            let suits = self.slice.is_none_or(|slice| slice % period == 0);
            suits && !cuts(self.range.start) && !cuts(self.range.end)
        };
        match [HOURS, MINUTES].into_iter().find(is_exact) {
            Some(level) if self.prefers_rollups => [Source::Rollup(level), Source::Windows],
            _ => [Source::Windows, Source::Rollup(MINUTES)],
        }
    }

    /// For the sum of one shard's records in the range, which have this hull. A shared budget makes
    /// an answer about as fine and as large wherever shards happen to end.
    pub fn budget_of_shard(&self, summed: Span) -> Option<Budget> {
        let Economy::Quick(budget) = self.economy else {
            return None;
        };
        let length = summed.end.saturating_sub(summed.start) as f64;
        let share = self.shared_time.map_or(1.0, |all| length / all.max(1.0));
        Some(Budget {
            rows: (budget.rows as f64 * share.clamp(LEAST_SHARE, 1.0)) as usize,
            ..budget
        })
    }

    /// Whether the sum of a day may stand for its shards.
    pub fn takes_day(&self, day: Span) -> bool {
        self.range.hull(day) == self.range && self.prefers_rollups && self.slice.is_none()
    }
}

impl Economy {
    /// For each of the slices of a shard that has so many rows.
    pub fn of_slices(self, rows: usize, slices: usize) -> Option<Budget> {
        match self {
            Self::BySlice { rows_a_shard } if rows > rows_a_shard => Some(Budget {
                rows: rows_a_shard / slices / 2,
                functions: rows_a_shard / slices,
                ..QUICK
            }),
            _ => None,
        }
    }

    /// For an answer that has so many rows and stacks.
    pub fn of_answer(self, entries: usize) -> Option<Budget> {
        match self {
            Self::Quick(budget) if entries > MOST_QUICK_ENTRIES => Some(budget),
            Self::Whole if entries > MOST_WHOLE_ENTRIES => Some(WHOLE),
            _ => None,
        }
    }
}

fn slice_length(at_least: i64) -> i64 {
    let hour = nanos(HOURS.period);
    let mut lengths = SLICE_LENGTHS.into_iter().map(|seconds| seconds * SECOND);
    let whole_hours = ((at_least - 1) / hour + 1).saturating_mul(hour);
    (lengths.find(|&length| length >= at_least)).unwrap_or(whole_hours)
}
