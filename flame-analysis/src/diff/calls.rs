//! Whether a call changed together with its callees.

use flame_profile::FrameKind;
use flame_profile::tree::{CallTree, ROOT};

use super::reality::Reality;
use super::{Change, Comparison, Standing};
use crate::sides::{Groups, function_at, is_marker_of_shortening};
use crate::stats::{Noise, Sum};

/// The blame goes to the innermost call that still holds this much of the largest growth.
const HELD_SHARE: f64 = 0.8;

/// What a picture shows of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Its change is within noise.
    Noise,
    /// It really changed.
    Changed,
    /// Its cost came from or went to other functions.
    Moved,
}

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
        let tree = self.tree();
        let ends: Vec<_> = (0..tree.len()).map(Some).collect();
        let calls: Vec<_> = (0..tree.len())
            .filter(|&node| tree.kind(node) != FrameKind::Marker)
            .collect();
        let mut changed = self.changed_calls(tree, &ends, &calls)?;
        let growth = |call: &Call| call.weights[1] - call.weights[0];
        let realities = self.realities(tree, &ends);
        changed.retain(|call| !realities[call.node].0.has_moved(growth(call)));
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
            service: None,
            standing: Standing::Significant,
            noise: Some(blamed.noise),
            hidden: self.sides.hidden[0].max(self.sides.hidden[1]),
            echo: 0.0,
            parts: vec![(blamed.node, after - before)],
        })
    }

    /// For each node of `tree`, what became of its subtree; without sample counts, every change
    /// is taken for real unless it moved. `tree` is the comparison's own or a rearrangement of it,
    /// and `ends` gives for each node of the comparison's own tree the node of `tree` that holds
    /// its self weight. Only the `shown` nodes are tested.
    pub fn marks(&self, tree: &CallTree, ends: &[Option<usize>], shown: &[usize]) -> Vec<Mark> {
        let mut stands_out = vec![!self.has_sample_counts(); tree.len()];
        for call in self.changed_calls(tree, ends, shown).into_iter().flatten() {
            stands_out[call.node] = true;
        }
        let mark = |((reality, delta), stands_out): ((Reality, f64), bool)| match stands_out {
            true if reality.has_moved(delta) => Mark::Moved,
            _ if stands_out || reality.is_told(delta) => Mark::Changed,
            _ => Mark::Noise,
        };
        (self
            .realities(tree, ends)
            .into_iter()
            .zip(stands_out)
            .map(mark))
        .collect()
    }

    /// Those of each subtree, with its change.
    fn realities(&self, tree: &CallTree, ends: &[Option<usize>]) -> Vec<(Reality, f64)> {
        let mut sums = vec![(Reality::default(), 0.0); tree.len()];
        for (side, sign) in [(0, -1.0), (1, 1.0)] {
            let rows = self.sides.leaves[side]
                .iter()
                .zip(&self.sides.row_weights[side]);
            for ((&leaf, weight), &fate) in rows.zip(&self.judgement.fates[side]) {
                if let Some(end) = ends[leaf] {
                    sums[end].0.add(fate, sign * weight);
                    sums[end].1 += sign * weight;
                }
            }
        }
        for node in (1..tree.len()).rev() {
            let (reality, delta) = sums[node];
            sums[tree.parent(node)].0.include(reality);
            sums[tree.parent(node)].1 += delta;
        }
        sums
    }

    fn changed_calls(
        &self,
        tree: &CallTree,
        ends: &[Option<usize>],
        tested: &[usize],
    ) -> Option<Vec<Call>> {
        let noise = self.sides.noise(tested.len())?;
        let totals = self.weights().each_ref().map(|own| {
            let mut moved = vec![0.0; tree.len()];
            for (end, weight) in ends.iter().zip(own) {
                end.inspect(|&end| moved[end] += weight);
            }
            tree.subtree_weights(&moved)
        });
        let weights = |node: usize| [totals[0][node], totals[1][node]];
        let is_exceeded = |noise: Noise, node: usize| match node {
            ROOT => noise.is_exceeded(totals[0][ROOT], totals[1][ROOT]),
            _ => self
                .sides
                .is_exceeded_despite_shortening(noise, weights(node)),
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
            let groups: Vec<_> = self.sides.leaves[side]
                .iter()
                .map(|&node| holders[ends[node]?])
                .collect();
            let mut groups = self.sides.groups(side, candidates.len(), &groups);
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
            let noise = noise.blurred(self.sides.blur(&sides, candidate, sum));
            Call {
                node,
                weights: weights(node),
                noise: noise.with(Groups::variation(&sides, candidate)),
            }
        });
        Some(
            calls
                .filter(|call| is_exceeded(call.noise, call.node))
                .collect(),
        )
    }
}
