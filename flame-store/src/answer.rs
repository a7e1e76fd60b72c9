//! What a query finds.

use std::{collections::BTreeMap, time::Duration};

use flame_profile::SampleStats;
use flame_profile::{
    Profile, Slice,
    thin::{self, Thinning},
};

use super::{Shard, ShardError, plan::Economy, sum::Totals};
use crate::time::Span;

/// So many take the memory of one row or stack.
const SLICE_ROWS_AN_ENTRY: usize = 8;

/// The sum of the windows whose midpoints are in a range.
pub struct Answer {
    /// Unless it is of imports, it has the columns of [`thin::metrics`] or their first two.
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
    pub thinning: Thinning,
    /// Whether roll-ups of format 1 have `[shortened]` for some callers.
    pub is_shortened: bool,
    /// Whether they have left out pids or threads that a filter asks for.
    pub lacks_tasks: bool,
    /// Whether stored history in the range could not be read.
    pub is_incomplete: bool,
    pub warnings: Vec<String>,
    /// How many entries were left when it was last thinned for its size.
    thinned_to: Option<usize>,
}

impl Default for Answer {
    fn default() -> Self {
        let mut profile = Profile::new(thin::metrics());
        profile.duration = Some(Duration::ZERO);
        Self {
            profile,
            windows: 0,
            resolved: None,
            resolution: Duration::ZERO,
            stats: SampleStats::default(),
            covered: Vec::new(),
            slices: BTreeMap::new(),
            thinning: Thinning::default(),
            is_shortened: false,
            lacks_tasks: false,
            is_incomplete: false,
            warnings: Vec::new(),
            thinned_to: None,
        }
    }
}

impl Answer {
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

    /// Takes note of thinning that was done for this answer, and not in the store.
    pub(super) fn count_thinning(&mut self, thinning: Thinning) {
        self.thinning.include(thinning);
        if thinning.is_thinned() {
            self.thinned_to.get_or_insert(0);
        }
    }

    /// Thins the answer if it has grown too large, and says whether it ever had to be thinned.
    pub(super) fn keep_small(&mut self, economy: Economy) -> bool {
        let entries = self.entries();
        // Where thinning leaves much, doing it for each shard would take quadratic time.
        let has_grown = entries > 2 * self.thinned_to.unwrap_or(0);
        if let Some(budget) = economy.of_answer(entries).filter(|_| has_grown) {
            let slices = self.slices.values_mut().map(|(_, slice)| slice);
            (self.thinning).include(thin::profile(
                &mut self.profile,
                slices,
                budget,
                self.windows,
            ));
            self.thinned_to = Some(self.entries());
        }
        self.thinned_to.is_some()
    }

    /// Leaves the variances only where a client can test with them: in thinned slices.
    pub fn drop_unneeded_variances(&mut self) {
        if !self.thinning.is_thinned() || self.slices.is_empty() {
            self.drop_variances();
        }
    }

    pub fn drop_variances(&mut self) {
        if self.profile.metrics() == thin::metrics() {
            let columns = Profile::cpu().metrics().to_vec();
            self.profile.keep_columns(columns.into_iter().enumerate());
        }
    }

    /// A measure of the memory in use.
    fn entries(&self) -> usize {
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
