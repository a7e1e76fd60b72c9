//! What changed between two profiles. `docs/comparing.md` gives the method.

mod noise;
mod path;
mod side;

use noise::Exposure;
pub(crate) use noise::Noise;
use side::Side;

use crate::tree::CallTree;
use crate::{Profile, View};

/// What the numbers of a comparison measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Basis {
    /// CPU seconds for each second that was sampled.
    Cores,
    /// A fraction of the profile's total, from 0 to 1. Used where a profile has no duration.
    Share,
}

impl Basis {
    /// A value for people to read, with its unit: `0.250 cores`, `25.00%`.
    pub fn describe(self, value: f64) -> String {
        match self {
            Self::Cores if value != 0.0 && value.abs() < 0.001 => format!("{value:.5} cores"),
            Self::Cores => format!("{value:.3} cores"),
            Self::Share => format!("{:.2}%", value * 100.0),
        }
    }

    /// The same, with a sign.
    pub fn describe_change(self, delta: f64) -> String {
        let sign = if delta < 0.0 { '-' } else { '+' };
        format!("{sign}{}", self.describe(delta.abs()))
    }
}

/// Why two profiles cannot be compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompareError {
    /// The second profile lacks the column.
    #[error("only the first profile measures `{0}`; choose a metric that both have")]
    MissingMetric(String),
    /// Shares are compared, and a profile's total is zero.
    #[error("a profile with no weight has no shares to compare; loosen the filters")]
    NoWeight,
}

/// How one function's self weight changed. Values are in the comparison's [`Basis`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// The name as shown, with its suffix.
    pub function: String,
    /// In the first profile.
    pub before: f64,
    /// In the second profile.
    pub after: f64,
    /// Whether the change exceeds noise. Never true without sample counts.
    pub significant: bool,
    /// The least growth from `before` that would have been significant, if any would.
    pub detectable: Option<f64>,
    /// The callers that explain most of the change, from the root to the direct caller.
    pub path: Vec<String>,
}

impl Change {
    /// `after - before`.
    pub fn delta(&self) -> f64 {
        self.after - self.before
    }
}

/// Two profiles on one scale.
#[derive(Debug)]
pub struct Comparison {
    basis: Basis,
    pub(crate) tree: CallTree,
    /// The self weight of each node, before and after, in the basis.
    pub(crate) weights: [Vec<f64>; 2],
    exposure: Option<Exposure>,
}

impl Comparison {
    /// Compares rates where both profiles have a duration and CPU time, and else shares.
    /// `view.metric` is a column of `before`; that of `after` is found by its name.
    pub fn new(before: &Profile, after: &Profile, view: &View) -> Result<Self, CompareError> {
        let metric = &before.metrics()[view.metric].name;
        let (basis, sides) = match [before, after].map(|profile| Side::in_cores(profile, metric)) {
            [Some(before), Some(after)] => (Basis::Cores, [before, after]),
            _ => (
                Basis::Share,
                [
                    Side::in_shares(before, metric)?,
                    Side::in_shares(after, metric)?,
                ],
            ),
        };
        let mut tree = CallTree::new();
        let leaves = [before, after].map(|profile| tree.insert(profile, view));
        let weights = [0, 1].map(|side| sides[side].weights(&tree, &leaves[side]));
        let exposure = side::exposure(&sides, basis);
        Ok(Self {
            basis,
            tree,
            weights,
            exposure,
        })
    }

    /// What the numbers measure.
    pub fn basis(&self) -> Basis {
        self.basis
    }

    /// The whole of each profile, before and after.
    pub fn totals(&self) -> [f64; 2] {
        match self.basis {
            Basis::Cores => {
                (self.weights.each_ref()).map(|side| side.iter().fold(0.0, |a, b| a + b))
            }
            Basis::Share => [1.0; 2],
        }
    }

    /// Whether both profiles count samples, without which noise cannot be told from change.
    pub fn has_sample_counts(&self) -> bool {
        self.exposure.is_some()
    }

    /// The least that a new function would have to take to be significant.
    pub fn smallest_detectable(&self) -> Option<f64> {
        self.noise(self.leaves_by_function().len())?
            .detectable_growth(0.0)
    }

    /// Every function that has self weight, the largest change first, and growth before an equal fall.
    pub fn changes(&self) -> Vec<Change> {
        let functions = self.leaves_by_function();
        let noise = self.noise(functions.len());
        let mut changes: Vec<Change> = functions
            .iter()
            .map(|leaves| self.change(leaves, noise.as_ref()))
            .collect();
        // Rounded, so that the error of a division does not decide between equal changes.
        let size = |change: &Change| (change.delta().abs() * 1e12).round();
        changes.sort_by(|a, b| {
            (size(b).total_cmp(&size(a)))
                .then(b.delta().total_cmp(&a.delta()))
                .then_with(|| a.function.cmp(&b.function))
        });
        changes
    }

    /// The test to use when `tests` things are looked at together.
    pub(crate) fn noise(&self, tests: usize) -> Option<Noise> {
        Some(Noise::new(self.exposure?, tests))
    }

    fn change(&self, leaves: &[usize], noise: Option<&Noise>) -> Change {
        let [before, after] = (self.weights.each_ref())
            .map(|side| leaves.iter().map(|&leaf| side[leaf]).sum::<f64>());
        let direction = (after - before).signum();
        let contributions = leaves.iter().map(|&leaf| {
            (
                leaf,
                direction * (self.weights[1][leaf] - self.weights[0][leaf]),
            )
        });
        Change {
            function: self.tree.name(leaves[0]).into(),
            before,
            after,
            significant: noise.is_some_and(|noise| noise.is_exceeded(before, after)),
            detectable: noise.and_then(|noise| noise.detectable_growth(before)),
            path: path::explaining_callers(&self.tree, contributions.collect()),
        }
    }

    fn leaves_by_function(&self) -> Vec<Vec<usize>> {
        let mut functions = vec![Vec::new(); self.tree.name_count()];
        for node in 0..self.tree.len() {
            if self.weights.iter().any(|side| side[node] != 0.0) {
                functions[self.tree.name_index(node)].push(node);
            }
        }
        functions.retain(|leaves| !leaves.is_empty());
        functions
    }
}
