//! What a profile remembers of having been [thinned](crate::thin).

use super::{Metric, Profile};

/// The name of the column that holds the variance which thinning has given to each row's time. It
/// follows those of [`Profile::cpu`].
pub const VARIANCE: &str = "thinning_variance";

/// Which sums of thinned rows are what they were, from the fewest to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exact {
    /// None, as when a filter has chosen among the rows by their callers.
    Nothing,
    /// The total under each label but `pid` and `thread`.
    Totals,
    /// Also each function's self weight there.
    #[default]
    SelfWeights,
}

/// What thinning has done to some rows. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thinning {
    /// In nanoseconds. A sum's variance is at most about this times its time, also where no row of
    /// it is left.
    pub grain: f64,
    /// What it has not touched.
    pub exact: Exact,
}

impl Thinning {
    /// Whether any row has taken the weight of another.
    pub fn is_thinned(self) -> bool {
        self.grain > 0.0
    }

    /// Takes in that of further rows, or of a further pass over the same.
    pub fn include(&mut self, other: Self) {
        self.grain = self.grain.max(other.grain);
        self.exact = self.exact.min(other.exact);
    }
}

impl Profile {
    /// [`Self::thinning`] with its grain in the unit of a column.
    pub fn thinning_in(&self, metric_index: usize) -> Thinning {
        if !self.thinning.is_thinned() {
            return Thinning::default();
        }
        let scale = self.total(metric_index) / self.total(self.grain_column());
        Thinning {
            grain: self.thinning.grain * if scale.is_finite() { scale } else { 1.0 },
            ..self.thinning
        }
    }

    /// The variance that thinning has given each row, or where that was not kept, the most that it
    /// can be. The unit is the square of the grain's.
    pub fn thinning_variances(&self) -> impl Iterator<Item = f64> {
        let (column, factor) = match self.metric_index(VARIANCE) {
            Some(column) => (column, 1.0),
            None => (self.grain_column(), self.thinning.grain),
        };
        self.rows().map(move |row| row.values[column] * factor)
    }

    pub(super) fn grain_column(&self) -> usize {
        grain_column(&self.metrics)
    }
}

/// The column in whose unit the grain is.
pub(super) fn grain_column(metrics: &[Metric]) -> usize {
    let time = metrics.iter().position(|it| it.name == Metric::TIME);
    time.unwrap_or(0)
}
