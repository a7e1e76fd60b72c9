//! How each function's self weight changed.

use super::{Blur, Comparison, Functions, Noise, Sum, is_marker_of_shortening, path, variation};

/// How one function's self weight changed. Values are in the comparison's [`Basis`](super::Basis).
#[derive(Clone, Debug)]
pub struct Change {
    /// The name as shown, with its suffix, unless that is the one of an inlined function.
    pub function: String,
    /// In the first profile.
    pub before: f64,
    /// In the second profile.
    pub after: f64,
    /// Whether the change exceeds both sampling noise and the function's own variation. Never true
    /// without sample counts.
    pub significant: bool,
    /// Whether it exceeds sampling noise alone: a burst, or a change that began within a side.
    pub unsteady: bool,
    pub(super) noise: Option<Noise>,
    /// How far `[shortened]` can have put the change off.
    pub(super) hidden: f64,
    /// The function's nodes, each with its change.
    pub(super) parts: Vec<(usize, f64)>,
}

impl Change {
    /// `after - before`.
    pub fn delta(&self) -> f64 {
        self.after - self.before
    }

    /// Half the width of a 95% interval around the change, where there are sample counts.
    pub fn uncertainty(&self) -> Option<f64> {
        Some(self.noise?.uncertainty(self.before, self.after) + self.hidden)
    }

    /// The least growth from `before` that would have been significant, if any would.
    pub fn detectable(&self) -> Option<f64> {
        self.noise?.detectable_growth(self.before)
    }
}

impl Comparison {
    /// Every function that has self weight, the largest change first, and growth before an equal fall.
    pub fn changes(&self) -> Vec<Change> {
        let functions = self.functions();
        let count = functions.names.len();
        let unchanged = |&name: &&str| Change {
            function: name.into(),
            before: 0.0,
            after: 0.0,
            significant: false,
            unsteady: false,
            noise: None,
            hidden: 0.0,
            parts: Vec::new(),
        };
        let mut changes: Vec<Change> = functions.names.iter().map(unchanged).collect();
        for node in self.weighted_nodes() {
            let change = &mut changes[functions.number_at(node).expect("it has weight")];
            let [before, after] = self.weights.each_ref().map(|side| side[node]);
            change.before += before;
            change.after += after;
            change.parts.push((node, after - before));
        }
        if let Some(sampling) = self.noise(count) {
            let sides = [0, 1].map(|side| {
                let groups: Vec<_> = self.leaves[side]
                    .nodes()
                    .map(|node| functions.number_at(node))
                    .collect();
                self.groups(side, count, &groups)
            });
            for (function, change) in changes.iter_mut().enumerate() {
                let sampling = sampling.blurred(self.blur(&sides, function, Sum::SelfWeight));
                let noise = sampling.with(variation(&sides, function));
                let (before, after) = (change.before, change.after);
                let stands_out = sampling.is_exceeded(before, after);
                change.significant = stands_out && noise.is_exceeded(before, after);
                change.unsteady = stands_out && !change.significant;
                change.noise = Some(noise);
            }
        }
        // Rounded, so that the error of a division does not decide between equal changes.
        let size = |change: &Change| (change.delta().abs() * 1e12 + 0.5) as u64;
        changes.sort_unstable_by(|a, b| {
            (size(b).cmp(&size(a)))
                .then(b.delta().total_cmp(&a.delta()))
                .then_with(|| a.function.cmp(&b.function))
        });
        changes
    }

    /// The callers that explain most of one of this comparison's changes, from the root to the
    /// direct caller.
    pub fn path(&self, change: &Change) -> Vec<String> {
        let direction = change.delta().signum();
        let parts = change
            .parts
            .iter()
            .map(|&(node, part)| (node, direction * part));
        path::explaining_callers(&self.tree, parts.collect())
    }

    /// The least that a new function would have to take to be significant.
    pub fn smallest_detectable(&self) -> Option<f64> {
        let blur = Blur::of(&self.thinned, Sum::SelfWeight, [0.0; 2]);
        let noise = self.noise(self.functions().names.len())?;
        noise.blurred(blur).detectable_growth(0.0)
    }

    fn functions(&self) -> Functions<'_> {
        Functions::of(&self.tree, self.weighted_nodes())
    }

    fn weighted_nodes(&self) -> impl Iterator<Item = usize> {
        (0..self.tree.len()).filter(|&node| {
            self.weights.iter().any(|side| side[node] != 0.0)
                && !is_marker_of_shortening(self.tree.name(node))
        })
    }
}
