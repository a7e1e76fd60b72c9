//! Parts of a profile that sums slices of time.

use super::{Copier, Selection};
use crate::{Metric, Profile, Slice, StackId, thin};

impl Profile {
    /// The rows at these positions, and the slices that sum them.
    pub fn only_rows(
        &self,
        is_kept: impl Fn(usize) -> bool,
        slices: &[Slice],
    ) -> (Self, Vec<Slice>) {
        let mut copier = Copier::new(self, &Selection::default());
        let moved = self.rows().enumerate().map(|(place, row)| {
            is_kept(place).then(|| {
                let labels = copier.target.intern_labels(self.labels(row.labels));
                let stack = copier.copy(StackId::EMPTY, row.stack);
                copier.target.add_to_row(labels, stack, row.values) as u32
            })
        });
        let (moved, mut slices) = (Vec::from_iter(moved), slices.to_vec());
        slices.iter_mut().for_each(|slice| slice.move_rows(&moved));
        (copier.target, slices)
    }

    /// The part of a CPU profile that some of its slices hold. Every row keeps its position.
    pub fn in_slices(&self, slices: &[Slice]) -> Self {
        let mut times = vec![0.0; self.rows().len()];
        for &(row, seconds) in slices.iter().flat_map(|slice| &slice.rows) {
            times[row as usize] += f64::from(seconds) * 1e9;
        }
        let mut part = self.clone();
        part.duration = Some(slices.iter().map(|slice| slice.sampled).sum());
        let Some(time) = self.metric_index(Metric::TIME) else {
            return part;
        };
        let counts = Vec::from_iter(self.metrics().iter().map(|it| it.name != thin::VARIANCE));
        let mut times = times.into_iter();
        part.convert(self.metrics().to_vec(), |values| {
            let share = times.next().unwrap_or_default() / values[time].max(1.0);
            for (value, &is_whole) in values.iter_mut().zip(&counts) {
                *value *= share;
                *value = if is_whole { value.round() } else { *value };
            }
        });
        part
    }
}
