//! Whether a call changed together with its callees, for pictures.

use super::Comparison;
use crate::tree::CallTree;

impl Comparison {
    /// For each node of `tree`, whether the change of its subtree is significant; `None` without
    /// sample counts. `tree` is the comparison's own or a rearrangement of it, and `ends` gives
    /// for each node of the comparison's own tree the node of `tree` that holds its self weight.
    /// Only the `shown` nodes are tested.
    pub(crate) fn significant_calls(
        &self,
        tree: &CallTree,
        ends: &[Option<usize>],
        shown: &[usize],
    ) -> Option<Vec<bool>> {
        let noise = self.noise(shown.len())?;
        let [before, after] = self.weights.each_ref().map(|own| {
            let mut moved = vec![0.0; tree.len()];
            for (end, weight) in ends.iter().zip(own) {
                end.inspect(|&end| moved[end] += weight);
            }
            tree.subtree_weights(&moved)
        });
        let mut significant = vec![false; tree.len()];
        for &node in shown {
            significant[node] = noise.is_exceeded(before[node], after[node]);
        }
        Some(significant)
    }
}
