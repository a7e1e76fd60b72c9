//! What changed between two profiles. `docs/comparing.md` gives the method.

mod calls;
mod functions;
mod noise;
mod path;
mod side;
mod spread;
mod timeline;
mod turnover;
mod variation;

pub(crate) use functions::Functions;
use functions::function_at;
pub(crate) use noise::{Exposure, Noise};
use side::Side;
pub use timeline::Slice;
pub(crate) use timeline::Timeline;
use turnover::Processes;
pub use turnover::Turnover;
pub(crate) use variation::{Point, Variation};

use crate::tree::{CallTree, Leaves};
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
    /// Half the width of a 95% interval around the change, where there are sample counts.
    pub uncertainty: Option<f64>,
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
    /// The node and the weight of each row, before and after.
    leaves: [Leaves; 2],
    row_weights: [Vec<f64>; 2],
    processes: Processes,
    timelines: [Timeline; 2],
    exposure: Option<Exposure>,
}

impl Comparison {
    /// Compares rates where both profiles have a duration and CPU time, and else shares.
    /// `view.metric` is a column of `before`; that of `after` is found by its name.
    pub fn new(before: &Profile, after: &Profile, view: &View) -> Result<Self, CompareError> {
        Self::with_slices(before, after, [&[], &[]], view)
    }

    /// The same for profiles that keep slices of time apart, from which a comparison of rates
    /// learns how much each function varies by itself.
    pub fn with_slices(
        before: &Profile,
        after: &Profile,
        slices: [&[Slice]; 2],
        view: &View,
    ) -> Result<Self, CompareError> {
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
        let timelines = match basis {
            Basis::Cores => [
                Timeline::new(before, slices[0]),
                Timeline::new(after, slices[1]),
            ],
            Basis::Share => Default::default(),
        };
        Ok(Self {
            basis,
            leaves,
            row_weights: sides.each_ref().map(Side::row_weights),
            processes: Processes::new([before, after]),
            timelines,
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

    /// Whether both sides have enough slices to show how functions vary by themselves.
    pub fn knows_variation(&self) -> bool {
        (self.timelines.iter()).all(|timeline| timeline.len() >= variation::FEWEST_SLICES)
    }

    /// The least that a new function would have to take to be significant.
    pub fn smallest_detectable(&self) -> Option<f64> {
        self.noise(self.functions().names.len())?
            .detectable_growth(0.0)
    }

    /// Every function that has self weight, the largest change first, and growth before an equal fall.
    pub fn changes(&self) -> Vec<Change> {
        let functions = self.functions();
        let count = functions.names.len();
        let mut nodes = vec![Vec::new(); count];
        for node in self.weighted_nodes() {
            nodes[functions.number_at(node).expect("it has weight")].push(node);
        }
        let noise = self.noise(count);
        let variations = self.variations(count, |side| {
            self.leaves[side]
                .nodes()
                .map(|node| functions.number_at(node))
        });
        let mut changes: Vec<Change> = (nodes.iter().zip(variations))
            .map(|(leaves, variation)| self.change(leaves, noise, variation))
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

    fn change(&self, leaves: &[usize], sampling: Option<Noise>, variation: Variation) -> Change {
        let [before, after] = (self.weights.each_ref())
            .map(|side| leaves.iter().map(|&leaf| side[leaf]).sum::<f64>());
        let direction = (after - before).signum();
        let contributions = leaves.iter().map(|&leaf| {
            (
                leaf,
                direction * (self.weights[1][leaf] - self.weights[0][leaf]),
            )
        });
        let noise = sampling.map(|noise| noise.with(variation));
        let exceeds = |noise: Option<Noise>| noise.is_some_and(|it| it.is_exceeded(before, after));
        Change {
            function: function_at(&self.tree, leaves[0]).into(),
            before,
            after,
            significant: exceeds(noise),
            unsteady: exceeds(sampling) && !exceeds(noise),
            uncertainty: noise.map(|noise| noise.uncertainty(before, after)),
            detectable: noise.and_then(|noise| noise.detectable_growth(before)),
            path: path::explaining_callers(&self.tree, contributions.collect()),
        }
    }

    /// How the change of each of `count` groups varies, given the group of each row of a side.
    fn variations<Groups: Iterator<Item = Option<usize>>>(
        &self,
        count: usize,
        groups: impl Fn(usize) -> Groups,
    ) -> Vec<Variation> {
        let [before, after] = [0, 1].map(|side| {
            let per_core = self
                .exposure
                .map_or(f64::INFINITY, |it| it.samples_per_unit[side]);
            let series = self.timelines[side].series(count, groups(side));
            (series.into_iter())
                .map(move |points| Variation::of(&points, per_core / Point::sum(&points).seconds))
        });
        before.zip(after).map(|(a, b)| a.plus(b)).collect()
    }

    fn functions(&self) -> Functions<'_> {
        Functions::of(&self.tree, self.weighted_nodes())
    }

    fn weighted_nodes(&self) -> impl Iterator<Item = usize> {
        (0..self.tree.len()).filter(|&node| self.weights.iter().any(|side| side[node] != 0.0))
    }
}
