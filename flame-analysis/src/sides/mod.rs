//! Two profiles on one scale and in one call tree.

mod code;
mod names;
mod path;
mod rebuilds;
mod roster;
mod side;

pub(crate) use code::{
    Author, Code, Origin, function_at, is_marker_of_shortening, without_inlining,
};
use flame_profile::tree::CallTree;
use flame_profile::{Profile, Slice, View};
pub(crate) use names::address_of;
pub(crate) use path::explaining_callers;
pub(crate) use roster::{Roster, Service};
pub use side::CompareError;
use side::Side;

use crate::Basis;
use crate::stats::{self, Blur, Exposure, Noise, Point, Series, Sum, Thinned, Variation};

#[derive(Debug)]
pub(crate) struct Sides {
    pub basis: Basis,
    pub tree: CallTree,
    /// By the tree's number of a name.
    pub code: Vec<Code>,
    /// The self weight of each node, before and after, in the basis.
    pub weights: [Vec<f64>; 2],
    /// The node and the weight of each row, before and after.
    pub leaves: [Vec<usize>; 2],
    pub row_weights: [Vec<f64>; 2],
    pub roster: Roster,
    pub slices: [Vec<Slice>; 2],
    /// The most of a call's total weight that shortening can have given to its callers.
    pub hidden: [f64; 2],
    pub thinned: [Thinned; 2],
    pub exposure: Option<Exposure>,
}

/// How some groups of one side's rows vary.
pub(crate) struct Groups {
    series: Series,
    /// From thinning.
    variances: Vec<f64>,
}

impl Sides {
    pub fn new(
        profiles: [&Profile; 2],
        slices: [Vec<Slice>; 2],
        view: &View,
    ) -> Result<Self, CompareError> {
        let metric = &profiles[0].metrics()[view.metric].name;
        let (basis, sides) = match profiles.map(|profile| Side::in_cores(profile, metric)) {
            [Some(before), Some(after)] => (Basis::CORES, [before, after]),
            _ => {
                let [before, after] = profiles.map(|profile| Side::in_shares(profile, metric));
                (Basis::Share, [before?, after?])
            }
        };
        let mut exposure = side::exposure(&sides, basis);
        let mut hidden = sides.each_ref().map(Side::hidden_weight);
        let thinned = [0, 1].map(|at| {
            let side = &sides[at];
            Thinned::of(profiles[at], side.weight_of_a_nanosecond(), &slices[at])
        });
        let slices = match basis {
            Basis::Rate(_) => slices,
            Basis::Share => Default::default(),
        };
        for (side, slices) in slices.iter().enumerate() {
            let whole = Point::sum(&stats::idle_points(slices));
            if let Some(exposure) = exposure.as_mut().filter(|_| whole.seconds_per_hz > 0.0) {
                exposure.samples_per_unit[side] = whole.exposure();
                let hidden_seconds: f64 = slices.iter().map(|slice| slice.hidden_seconds).sum();
                hidden[side] = hidden_seconds / whole.seconds;
            }
        }

        let row_weights = sides.each_ref().map(Side::row_weights);
        let mut roster = Roster::of(profiles, &row_weights, slices.iter().all(Vec::is_empty));
        let texts = rebuilds::frame_texts(profiles, &row_weights, &mut roster, view);
        let (tree, code, leaves) = code::in_one_tree(profiles, texts);
        let weights = [0, 1].map(|side| {
            let mut weights = vec![0.0; tree.len()];
            for (&leaf, weight) in leaves[side].iter().zip(&row_weights[side]) {
                weights[leaf] += weight;
            }
            weights
        });
        Ok(Self {
            basis,
            tree,
            code,
            weights,
            leaves,
            row_weights,
            roster,
            slices,
            hidden,
            thinned,
            exposure,
        })
    }

    #[inline]
    pub fn code_at(&self, node: usize) -> &Code {
        &self.code[self.tree.name_index(node)]
    }

    /// The test to use when `tests` things are looked at together.
    pub fn noise(&self, tests: usize) -> Option<Noise> {
        Some(Noise::new(self.exposure?, tests))
    }

    /// `count` groups on one side, given the group of each of its rows.
    pub fn groups(&self, side: usize, count: usize, of_rows: &[Option<usize>]) -> Groups {
        Groups {
            series: Series::new(&self.slices[side], count, of_rows),
            variances: self.thinned[side].variances(count, of_rows),
        }
    }

    /// What thinning does to the change of one group.
    pub fn blur(&self, sides: &[Groups; 2], group: usize, sum: Sum) -> Blur {
        let variances = sides.each_ref().map(|side| side.variances[group]);
        Blur::of(&self.thinned, sum, variances)
    }

    /// Whether a call's total weights differ, even if the smaller lacks all that shortening can hide.
    pub fn is_exceeded_despite_shortening(&self, noise: Noise, weights: [f64; 2]) -> bool {
        let [before, after] = stats::closest(weights, self.hidden);
        noise.is_exceeded(before, after)
    }
}

impl Groups {
    /// Adds all of group `part` to group `whole`.
    pub fn include(&mut self, whole: usize, part: usize) {
        self.series.include(whole, part);
        self.variances[whole] += self.variances[part];
    }

    /// How the change of one group varies.
    pub fn variation(sides: &[Self; 2], group: usize) -> Variation {
        let [before, after] = (sides.each_ref()).map(|side| Variation::of(&side.series.of(group)));
        before.plus(after)
    }
}
