//! Where in the call tree a verdict points.

use flame_profile::tree::ROOT;

use super::Comparison;
use crate::sides::function_at;
use crate::verdict::{Culprit, Verdict};

impl Comparison {
    /// The node of [`Self::tree`] that shows the most of a verdict's change: a call of its function, or
    /// without one the root of its service.
    pub fn node_of(&self, verdict: &Verdict) -> Option<usize> {
        let (sides, tree) = (&self.sides, self.tree());
        let service = (sides.roster.services.iter()).position(|it| it.name == verdict.service)?;
        let [before, after] = [0, 1].map(|side| {
            let mut own = vec![0.0; tree.len()];
            for (row, &leaf) in sides.leaves[side].iter().enumerate() {
                if sides.roster.of_rows[side][row] == service {
                    own[leaf] += sides.row_weights[side][row];
                }
            }
            tree.subtree_weights(&own)
        });
        let growth = (verdict.culprit.as_ref()).map_or(verdict.delta(), |it| it.delta());
        let change = |node: usize| (after[node] - before[node]) * growth.signum();
        let best = |is_meant: &dyn Fn(usize) -> bool| {
            // Of equal ones, the last is taken: the outermost call of a recursion.
            let nodes = (1..tree.len())
                .rev()
                .filter(|&node| before[node] + after[node] > 0.0 && is_meant(node));
            nodes.max_by(|&a, &b| change(a).total_cmp(&change(b)))
        };
        let of_culprit =
            |culprit: &Culprit| best(&|node| function_at(tree, node) == culprit.function);
        (verdict.culprit.as_ref().and_then(of_culprit))
            .or_else(|| best(&|node| tree.parent(node) == ROOT))
    }

    /// The weight of each row of the two profiles, in the basis.
    pub fn row_weights(&self) -> &[Vec<f64>; 2] {
        &self.sides.row_weights
    }
}
