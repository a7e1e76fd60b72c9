//! Choosing among the value columns.

use super::thinning::grain_column;
use super::{Metric, Profile};

impl Profile {
    /// Keeps only the columns at these positions, in this order and under these names.
    ///
    /// # Panics
    /// If there is no column at one of the positions.
    pub fn keep_columns(&mut self, columns: impl IntoIterator<Item = (usize, Metric)>) {
        let (positions, metrics): (Vec<usize>, Vec<Metric>) = columns.into_iter().unzip();
        let width = self.metrics.len();
        assert!(positions.iter().all(|&position| position < width));
        if let Some(&position) = positions.get(grain_column(&metrics)) {
            self.thinning = self.thinning_in(position);
        }
        let moves_values = !positions.iter().copied().eq(0..width);
        let sequence = self.sequence.as_mut().map(|it| &mut it.values);
        for values in sequence
            .into_iter()
            .chain([&mut self.values])
            .filter(|_| moves_values)
        {
            let mut kept = Vec::with_capacity(values.len() / width.max(1) * positions.len());
            for row in values.chunks(width.max(1)) {
                kept.extend(positions.iter().map(|&at| row[at]));
            }
            *values = kept;
        }
        self.metrics = metrics;
    }

    /// The columns to which one of `other` can be added, for [`Self::keep_columns`].
    pub fn columns_shared_with(&self, other: &Self) -> Vec<(usize, Metric)> {
        let shared = |(position, metric): (usize, &Metric)| {
            let sum = other.metrics.iter().find_map(|it| metric.summed_with(it))?;
            Some((position, sum.clone()))
        };
        self.metrics.iter().enumerate().filter_map(shared).collect()
    }

    /// The positions of [`Metric::BEFORE`] and [`Metric::AFTER`], in a profile that has both.
    pub fn before_and_after(&self) -> Option<[usize; 2]> {
        Some([
            self.metric_index(Metric::BEFORE)?,
            self.metric_index(Metric::AFTER)?,
        ])
    }
}
