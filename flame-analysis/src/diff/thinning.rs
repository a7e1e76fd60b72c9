//! What [thinning](flame_profile::thin) adds to the noise of a comparison.

use super::{Side, Slice};
use flame_profile::thin::Exact;

/// The kinds of sum that are tested.
#[derive(Clone, Copy)]
pub(super) enum Sum {
    /// Of a process, or of everything.
    Total,
    SelfWeight,
    /// Of a call with its callees.
    Call,
}

/// How one side was thinned, in the comparison's basis.
#[derive(Debug, Default)]
pub(super) struct Thinned {
    exact: Exact,
    grain: f64,
    /// By row.
    variances: Vec<f64>,
}

impl Thinned {
    pub fn of(side: &Side<'_>, slices: &[Slice]) -> Self {
        let mut thinning = side.profile.thinning;
        slices.iter().for_each(|it| thinning.include(it.thinning));
        if !thinning.is_thinned() {
            return Self::default();
        }
        let scale = side.weight_of_a_nanosecond();
        Self {
            exact: thinning.exact,
            grain: thinning.grain * scale,
            variances: Vec::from_iter(
                (side.profile.thinning_variances()).map(|it| it * scale * scale),
            ),
        }
    }

    /// The variance of each of `count` groups, given the group of each row.
    pub fn variances(&self, count: usize, groups: &[Option<usize>]) -> Vec<f64> {
        let mut sums = vec![0.0; count];
        for (group, variance) in groups.iter().zip(&self.variances) {
            group.inspect(|&group| sums[group] += variance);
        }
        sums
    }

    fn is_exact(&self, sum: Sum) -> bool {
        match sum {
            Sum::Total => self.exact >= Exact::Totals,
            Sum::SelfWeight => self.exact >= Exact::SelfWeights,
            Sum::Call => false,
        }
    }
}

/// What thinning does to the difference of two sums.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Blur {
    /// Of the rows that are left on both sides.
    pub variance: f64,
    grains: [f64; 2],
}

impl Blur {
    pub(super) fn of(sides: &[Thinned; 2], sum: Sum, variances: [f64; 2]) -> Self {
        let mut blur = Self::default();
        for (place, side) in sides.iter().enumerate() {
            if !side.is_exact(sum) {
                blur.variance += variances[place];
                blur.grains[place] = side.grain;
            }
        }
        blur
    }

    /// If the sums are truly alike, the smaller has lost rows, and their variance with them. Two
    /// thirds of it make a normal tail no lighter than that of a count of grains.
    pub fn if_alike(self, before: f64, after: f64) -> f64 {
        let grain = self.grains[usize::from(after < before)];
        self.variance + grain * (after - before).abs() * 2.0 / 3.0
    }
}
