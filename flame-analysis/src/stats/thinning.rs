//! What [thinning](flame_profile::thin) adds to the noise of a comparison.

use flame_profile::thin::Exact;
use flame_profile::{Profile, Slice};

/// The kinds of sum that are tested.
#[derive(Clone, Copy)]
pub(crate) enum Sum {
    /// Of a process, or of everything.
    Total,
    SelfWeight,
    /// Of a call with its callees.
    Call,
}

/// How one side was thinned, in the comparison's basis.
#[derive(Debug, Default)]
pub(crate) struct Thinned {
    exact: Exact,
    grain: f64,
    /// By row.
    pub variances: Vec<f64>,
}

impl Thinned {
    /// `scale` is the weight of a nanosecond.
    pub fn of(profile: &Profile, scale: f64, slices: &[Slice]) -> Self {
        let (mut thinning, variances) = (profile.thinning, profile.thinning_variances());
        slices.iter().for_each(|it| thinning.include(it.thinning));
        if !thinning.is_thinned() {
            return Self::default();
        }
        Self {
            exact: thinning.exact,
            grain: thinning.grain * scale,
            variances: Vec::from_iter(variances.map(|it| it * scale * scale)),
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
    /// Of the rows that are left on each side.
    variances: [f64; 2],
    grains: [f64; 2],
}

impl Blur {
    pub(crate) fn of(sides: &[Thinned; 2], sum: Sum, variances: [f64; 2]) -> Self {
        let mut blur = Self::default();
        for (place, side) in sides.iter().enumerate() {
            if !side.is_exact(sum) {
                blur.variances[place] = variances[place];
                blur.grains[place] = side.grain;
            }
        }
        blur
    }

    /// For the same sums as shares of these wholes.
    pub fn in_shares(self, wholes: [f64; 2]) -> Self {
        Self {
            variances: [0, 1].map(|side| self.variances[side] / wholes[side].powi(2)),
            grains: [0, 1].map(|side| self.grains[side] / wholes[side]),
        }
    }

    pub fn variance(self) -> f64 {
        self.variances[0] + self.variances[1]
    }

    /// If the sums are truly alike, the smaller has lost rows, and their variance with them. Two
    /// thirds of it make a normal tail no lighter than that of a count of grains.
    pub fn if_alike(self, before: f64, after: f64) -> f64 {
        let grain = self.grains[usize::from(after < before)];
        self.variance() + grain * (after - before).abs() * 2.0 / 3.0
    }
}

/// The two weights as close as they can truly be, if each may lack up to `hidden`.
pub(crate) fn closest([before, after]: [f64; 2], hidden: [f64; 2]) -> [f64; 2] {
    if before < after {
        [after.min(before + hidden[0]), after]
    } else {
        [before, before.min(after + hidden[1])]
    }
}
