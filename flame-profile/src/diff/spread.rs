//! Growth that is spread over a function's callees, so that no self weight shows it.

use super::{Change, Comparison, function_at, path};
use crate::FrameKind;
use crate::tree::ROOT;

/// The blame goes to the innermost call that still holds this much of the largest growth.
const HELD_SHARE: f64 = 0.8;

impl Comparison {
    /// The call that grew most together with its callees, if that growth is significant. Its
    /// values are total weights.
    pub fn growth_with_callees(&self) -> Option<Change> {
        let [before, after] = (self.weights.each_ref()).map(|side| self.tree.subtree_weights(side));
        let growth = |node: usize| after[node] - before[node];
        let calls = (0..self.tree.len())
            .filter(|&node| node != ROOT && self.tree.kind(node) != FrameKind::Marker);
        let largest = calls.clone().map(growth).fold(0.0, f64::max);
        let mut depths = vec![0; self.tree.len()];
        for node in ROOT + 1..self.tree.len() {
            depths[node] = depths[self.tree.parent(node)] + 1;
        }
        let call = calls
            .filter(|&node| largest > 0.0 && growth(node) >= HELD_SHARE * largest)
            .max_by_key(|&node| depths[node])?;

        let mut is_below = vec![false; self.tree.len()];
        for node in call..self.tree.len() {
            is_below[node] = node == call || is_below[self.tree.parent(node)];
        }
        let rows_below = |side: usize| {
            self.leaves[side]
                .nodes()
                .map(|node| is_below[node].then_some(0))
        };
        let variation = self.variations(1, rows_below).pop()?;
        // Any call could have been the one, so all of them count as tests.
        let noise = self.noise(self.tree.len())?.with(variation);
        let (before, after) = (before[call], after[call]);
        noise.is_exceeded(before, after).then(|| Change {
            function: function_at(&self.tree, call).into(),
            before,
            after,
            significant: true,
            unsteady: false,
            uncertainty: Some(noise.uncertainty(before, after)),
            detectable: noise.detectable_growth(before),
            path: path::explaining_callers(&self.tree, vec![(call, after - before)]),
        })
    }
}
