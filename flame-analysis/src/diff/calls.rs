//! Whether a call changed together with its callees.

use super::{
    Change, Comparison, Noise, Sum, closest, function_at, is_marker_of_shortening, variation,
};
use flame_profile::FrameKind;
use flame_profile::tree::{CallTree, ROOT};

/// The blame goes to the innermost call that still holds this much of the largest growth.
const HELD_SHARE: f64 = 0.8;

/// A node whose subtree changed significantly.
struct Call {
    node: usize,
    weights: [f64; 2],
    noise: Noise,
}

impl Comparison {
    /// The call that grew most together with its callees, of those whose growth is significant.
    /// Its values are total weights. It shows growth that is spread too thin for any self weight.
    pub fn growth_with_callees(&self) -> Option<Change> {
        let tree = &self.tree;
        let ends: Vec<_> = (0..tree.len()).map(Some).collect();
        let calls: Vec<_> = (0..tree.len())
            .filter(|&node| tree.kind(node) != FrameKind::Marker)
            .collect();
        let changed = self.changed_calls(tree, &ends, &calls)?;
        let growth = |call: &Call| call.weights[1] - call.weights[0];
        let largest = changed.iter().map(growth).fold(0.0, f64::max);
        let mut depths = vec![0_u32; tree.len()];
        for node in ROOT + 1..tree.len() {
            depths[node] = depths[tree.parent(node)] + 1;
        }
        let blamed = (changed.iter())
            .filter(|call| largest > 0.0 && growth(call) >= HELD_SHARE * largest)
            .max_by_key(|call| depths[call.node])?;
        let [before, after] = blamed.weights;
        Some(Change {
            function: function_at(tree, blamed.node).into(),
            before,
            after,
            significant: true,
            unsteady: false,
            noise: Some(blamed.noise),
            hidden: self.hidden[0].max(self.hidden[1]),
            parts: vec![(blamed.node, after - before)],
        })
    }

    /// For each node of `tree`, whether the change of its subtree is significant; `None` without
    /// sample counts. `tree` is the comparison's own or a rearrangement of it, and `ends` gives
    /// for each node of the comparison's own tree the node of `tree` that holds its self weight.
    /// Only the `shown` nodes are tested.
    pub fn significant_calls(
        &self,
        tree: &CallTree,
        ends: &[Option<usize>],
        shown: &[usize],
    ) -> Option<Vec<bool>> {
        let mut significant = vec![false; tree.len()];
        for call in self.changed_calls(tree, ends, shown)? {
            significant[call.node] = true;
        }
        Some(significant)
    }

    fn changed_calls(
        &self,
        tree: &CallTree,
        ends: &[Option<usize>],
        tested: &[usize],
    ) -> Option<Vec<Call>> {
        let noise = self.noise(tested.len())?;
        let totals = self.weights.each_ref().map(|own| {
            let mut moved = vec![0.0; tree.len()];
            for (end, weight) in ends.iter().zip(own) {
                end.inspect(|&end| moved[end] += weight);
            }
            tree.subtree_weights(&moved)
        });
        let weights = |node: usize| [totals[0][node], totals[1][node]];
        let is_exceeded = |noise: Noise, node: usize| match node {
            ROOT => noise.is_exceeded(totals[0][ROOT], totals[1][ROOT]),
            _ => self.is_exceeded_despite_shortening(noise, weights(node)),
        };
        // What was shortened differs from side to side, whatever the programs did.
        let is_shortened = |node| {
            tree.ancestry(node)
                .take(2)
                .any(|it| is_marker_of_shortening(tree.name(it)))
        };
        let mut candidates: Vec<usize> = (tested.iter().copied())
            .filter(|&node| is_exceeded(noise, node) && !is_shortened(node))
            .collect();
        candidates.sort_unstable();

        // The innermost candidate at or above each node.
        let mut holders = vec![None; tree.len()];
        for (candidate, &node) in candidates.iter().enumerate() {
            holders[node] = Some(candidate);
        }
        for node in ROOT + 1..tree.len() {
            holders[node] = holders[node].or(holders[tree.parent(node)]);
        }
        let sides = [0, 1].map(|side| {
            let groups: Vec<_> = self.leaves[side]
                .nodes()
                .map(|node| holders[ends[node]?])
                .collect();
            let mut groups = self.groups(side, candidates.len(), &groups);
            for (part, &node) in candidates.iter().enumerate().rev() {
                if let Some(whole) = (node != ROOT).then(|| holders[tree.parent(node)]).flatten() {
                    groups.include(whole, part);
                }
            }
            groups
        });
        let is_process = |node| {
            (tree.parent(node), tree.kind(node)) == (ROOT, FrameKind::Marker)
                && self.processes.has(tree.name(node))
        };
        let calls = candidates.iter().enumerate().map(|(candidate, &node)| {
            let sum = match node == ROOT || is_process(node) {
                true => Sum::Total,
                false => Sum::Call,
            };
            let noise = noise.blurred(self.blur(&sides, candidate, sum));
            Call {
                node,
                weights: weights(node),
                noise: noise.with(variation(&sides, candidate)),
            }
        });
        Some(
            calls
                .filter(|call| is_exceeded(call.noise, call.node))
                .collect(),
        )
    }

    /// Whether a call's total weights differ, even if the smaller lacks all that shortening can hide.
    pub(super) fn is_exceeded_despite_shortening(&self, noise: Noise, weights: [f64; 2]) -> bool {
        let [before, after] = closest(weights, self.hidden);
        noise.is_exceeded(before, after)
    }
}
