//! What a query finds.

use std::{collections::BTreeMap, time::Duration};

use flame_profile::{Profile, diff::Slice};
use flame_proto::v1::SampleStats;

use super::{Shard, ShardError, sum::Totals};
use crate::time::Span;

/// So many take the memory of one row or stack.
const SLICE_ROWS_AN_ENTRY: usize = 8;

/// The sum of the windows whose midpoints are in a range.
pub struct Answer {
    pub profile: Profile,
    pub windows: u64,
    /// The hull of those windows.
    pub resolved: Option<Span>,
    pub resolution: Duration,
    /// Before the filters.
    pub stats: SampleStats,
    /// Every window that overlaps the range, summed or not.
    pub covered: Vec<Span>,
    /// In order of time.
    pub slices: BTreeMap<i64, (Span, Slice)>,
    pub is_shortened: bool,
    /// Whether some of that was done before any filter, in a roll-up.
    pub was_stored_shortened: bool,
    /// Whether stored history in the range could not be read.
    pub is_incomplete: bool,
    pub warnings: Vec<String>,
}

impl Answer {
    pub(super) fn new() -> Self {
        let mut profile = Profile::cpu();
        profile.duration = Some(Duration::ZERO);
        Self {
            profile,
            windows: 0,
            resolved: None,
            resolution: Duration::ZERO,
            stats: SampleStats::default(),
            covered: Vec::new(),
            slices: BTreeMap::new(),
            is_shortened: false,
            was_stored_shortened: false,
            is_incomplete: false,
            warnings: Vec::new(),
        }
    }

    /// Counts all of some records but their rows, and returns the slice that they are in.
    pub(super) fn count(&mut self, totals: Totals, slice: Option<i64>) -> Option<&mut Slice> {
        self.windows += totals.windows;
        self.resolved = Some(
            self.resolved
                .map_or(totals.span, |span| span.hull(totals.span)),
        );
        self.resolution = self.resolution.max(totals.resolution);
        self.stats += totals.stats;
        self.is_shortened |= totals.is_shortened;
        self.was_stored_shortened |= totals.is_shortened;
        self.profile.duration = self.profile.duration.map(|time| time + totals.sampled);
        let (span, slice) = self
            .slices
            .entry(slice?)
            .or_insert((totals.span, Slice::default()));
        *span = span.hull(totals.span);
        slice.sampled += totals.sampled;
        slice.period = slice.period.max(totals.period);
        Some(slice)
    }

    /// A measure of the memory in use.
    pub(super) fn entries(&self) -> usize {
        let in_slices: usize = self
            .slices
            .values()
            .map(|(_, slice)| slice.rows.len())
            .sum();
        self.profile.rows().len() + self.profile.stack_count() + in_slices / SLICE_ROWS_AN_ENTRY
    }

    /// Says why a shard could not be read, unless it was just deleted.
    pub(super) fn report(&mut self, shard: &Shard, error: &ShardError, was_replaced: bool) {
        let cause = if shard.is_set_aside() {
            let path = shard.path_if_damaged().display();
            format!("it is damaged, and was moved to {path}")
        } else if shard.is_in_service() {
            error.to_string()
        } else {
            return;
        };
        self.is_incomplete |= !was_replaced;
        self.warn(match was_replaced {
            true => format!("roll-ups stand in for history that cannot be read: {cause}"),
            false => format!("history that cannot be read is left out: {cause}"),
        });
    }

    pub(super) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
