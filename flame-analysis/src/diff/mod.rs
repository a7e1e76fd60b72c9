//! What changed between two profiles. `docs/comparing.md` gives the method.

mod calls;
mod change;
mod functions;
mod noise;
mod path;
mod side;
mod thinning;
mod timeline;
mod turnover;
mod variation;

pub use change::Change;
use flame_profile::Slice;
pub(crate) use functions::Functions;
use functions::function_at;
pub(crate) use noise::{Exposure, Noise};
use side::Side;
use thinning::{Blur, Sum, Thinned};
pub(crate) use timeline::Series;
use turnover::Processes;
pub use turnover::Turnover;
pub(crate) use variation::{Point, Variation};

use flame_profile::tree::{CallTree, Leaves};
use flame_profile::{Profile, SHORTENED, View};

/// What the numbers of a comparison measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
pub enum CompareError {
    /// The second profile lacks the column.
    #[error(transparent)]
    MissingMetric(#[from] flame_profile::formats::folded::MissingMetric),
    /// Shares are compared, and a profile's total is zero.
    #[error("a profile with no weight has no shares to compare; loosen the filters")]
    NoWeight,
}

/// Two profiles on one scale.
#[derive(Debug)]
pub struct Comparison {
    basis: Basis,
    /// The calls of both sides.
    pub tree: CallTree,
    /// The self weight of each node, before and after, in the basis.
    pub weights: [Vec<f64>; 2],
    /// The node and the weight of each row, before and after.
    leaves: [Leaves; 2],
    row_weights: [Vec<f64>; 2],
    processes: Processes,
    slices: [Vec<Slice>; 2],
    /// The most of a call's total weight that shortening can have given to its callers.
    hidden: [f64; 2],
    thinned: [Thinned; 2],
    exposure: Option<Exposure>,
}

/// How some groups of one side's rows vary.
struct Groups {
    series: Series,
    /// From thinning.
    variances: Vec<f64>,
}

impl Comparison {
    /// Compares rates where both profiles have a duration and CPU time, and else shares.
    /// `view.metric` is a column of `before`; that of `after` is found by its name.
    pub fn new(before: &Profile, after: &Profile, view: &View) -> Result<Self, CompareError> {
        Self::with_slices(before, after, Default::default(), view)
    }

    /// The same for profiles that are sums of slices of time, from which a comparison of rates
    /// learns how much each function varies by itself.
    pub fn with_slices(
        before: &Profile,
        after: &Profile,
        slices: [Vec<Slice>; 2],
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
        let mut tree = CallTree::default();
        let leaves = [before, after].map(|profile| tree.insert(profile, view));
        let weights = [0, 1].map(|side| sides[side].weights(&tree, &leaves[side]));
        let mut exposure = side::exposure(&sides, basis);
        let mut hidden = sides.each_ref().map(Side::hidden_weight);
        let thinned = [0, 1].map(|side| Thinned::of(&sides[side], &slices[side]));
        let slices = match basis {
            Basis::Cores => slices,
            Basis::Share => Default::default(),
        };
        for (side, slices) in slices.iter().enumerate() {
            let whole = Point::sum(&timeline::idle_points(slices));
            if let Some(exposure) = exposure.as_mut().filter(|_| whole.seconds_per_hz > 0.0) {
                exposure.samples_per_unit[side] = whole.exposure();
                let hidden_seconds: f64 = slices.iter().map(|slice| slice.hidden_seconds).sum();
                hidden[side] = hidden_seconds / whole.seconds;
            }
        }
        Ok(Self {
            basis,
            leaves,
            row_weights: sides.each_ref().map(Side::row_weights),
            processes: Processes::new([before, after]),
            slices,
            hidden,
            thinned,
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
        (self.slices.iter()).all(|slices| slices.len() >= variation::FEWEST_SLICES)
    }

    /// The test to use when `tests` things are looked at together.
    pub(crate) fn noise(&self, tests: usize) -> Option<Noise> {
        Some(Noise::new(self.exposure?, tests))
    }

    /// `count` groups on one side, given the group of each of its rows.
    fn groups(&self, side: usize, count: usize, of_rows: &[Option<usize>]) -> Groups {
        Groups {
            series: Series::new(&self.slices[side], count, of_rows),
            variances: self.thinned[side].variances(count, of_rows),
        }
    }

    /// What thinning does to the change of one group.
    fn blur(&self, sides: &[Groups; 2], group: usize, sum: Sum) -> Blur {
        let variances = sides.each_ref().map(|side| side.variances[group]);
        Blur::of(&self.thinned, sum, variances)
    }
}

impl Groups {
    /// Adds all of group `part` to group `whole`.
    fn include(&mut self, whole: usize, part: usize) {
        self.series.include(whole, part);
        self.variances[whole] += self.variances[part];
    }
}

/// How the change of one group varies.
fn variation(sides: &[Groups; 2], group: usize) -> Variation {
    let [before, after] = (sides.each_ref()).map(|side| Variation::of(&side.series.of(group)));
    before.plus(after)
}

/// The two weights as close as they can truly be, if each may lack up to `hidden`.
fn closest([before, after]: [f64; 2], hidden: [f64; 2]) -> [f64; 2] {
    if before < after {
        [after.min(before + hidden[0]), after]
    } else {
        [before, before.min(after + hidden[1])]
    }
}

/// Whether a frame's text is that of [`SHORTENED`], in the kernel or outside it.
pub(crate) fn is_marker_of_shortening(name: &str) -> bool {
    name.starts_with(SHORTENED)
}
