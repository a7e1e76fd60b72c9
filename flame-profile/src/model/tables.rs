//! Whole-table access, for passes that keep a side table by id.

use super::{Frame, FrameId, LabelsId, Metric, Profile, StackId};

impl Profile {
    /// How many stacks there are, those of callers included.
    pub fn stack_count(&self) -> usize {
        self.stack_table().len()
    }

    /// Like [`Self::add`], and returns the position of the row in [`Self::rows`]. It is no step.
    pub fn add_to_row(&mut self, labels: LabelsId, stack: StackId, values: &[f64]) -> usize {
        let width = self.metrics.len();
        let (position, _) = self.rows.insert_full((labels, stack));
        self.values.resize(self.rows.len() * width, 0.0);
        for (sum, value) in self.values[position * width..][..width]
            .iter_mut()
            .zip(values)
        {
            *sum += value;
        }
        position
    }

    /// Gives the profile as many other columns, changing each row's values. It forgets their order.
    pub fn convert(&mut self, metrics: Vec<Metric>, change: impl FnMut(&mut [f64])) {
        assert_eq!(metrics.len(), self.metrics.len());
        self.values
            .chunks_mut(metrics.len().max(1))
            .for_each(change);
        (self.metrics, self.sequence) = (metrics, None);
    }

    /// Every frame, in the order of their ids.
    pub fn frame_table(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter()
    }

    /// The callers and innermost frame of every stack but the empty one, in the order of their ids.
    pub fn stack_table(&self) -> impl ExactSizeIterator<Item = (StackId, FrameId)> {
        self.stacks.iter()
    }

    /// Whether any stack has more than `limit` frames.
    pub(crate) fn is_deeper_than(&self, limit: usize) -> bool {
        if self.stack_table().len() <= limit {
            return false;
        }
        let mut depths = vec![0_u32];
        self.stack_table().any(|(callers, _)| {
            let depth = depths[callers.index()] + 1;
            depths.push(depth);
            depth as usize > limit
        })
    }
}
