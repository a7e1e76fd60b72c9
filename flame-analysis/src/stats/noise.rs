//! Telling a change from the luck of sampling, and from a workload's ups and downs.
//!
//! If a function did not change, its samples split between the sides as the sampled time does. A
//! likelihood-ratio statistic G measures how far they are from that split, with rates as Poisson
//! counts and shares as binomial ones. For a change Δ, the variance of sampling is S = Δ² / G.
//! With the variance V that variation adds, Δ / √(S + V) is compared with Student's t. Each of m
//! rows is tested at the two-sided level 0.05 / m; the interval that is shown is not so corrected.

use std::f64::consts::{PI, SQRT_2};

use super::thinning::Blur;
use super::variation::Variation;
use crate::Basis;

/// The chance that a comparison of like profiles flags anything at all.
const FALSE_ALARM_RATE: f64 = 0.05;

/// The tail of a smaller one could not be computed.
const LEAST_CHANCE: f64 = 1e-300;

/// The normal quantile of an interval that holds the truth in 95% of cases.
const NORMAL_95: f64 = 1.96;

/// How closely each profile was watched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exposure {
    /// The samples that one core, or a share of 1, yields before and after.
    pub samples_per_unit: [f64; 2],
    pub basis: Basis,
}

/// A likelihood-ratio test of two counts, widened by thinning and variation, with
/// Bonferroni's correction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    exposure: Exposure,
    /// In standard deviations.
    threshold: f64,
    variation: Variation,
    blur: Blur,
}

impl Noise {
    pub fn new(exposure: Exposure, tests: usize) -> Self {
        Self {
            exposure,
            threshold: threshold(FALSE_ALARM_RATE / tests.max(1) as f64),
            variation: Variation::NONE,
            blur: Blur::default(),
        }
    }

    /// The test of other counts.
    pub fn exposed(self, exposure: Exposure) -> Self {
        Self { exposure, ..self }
    }

    /// The test that takes so many standard deviations.
    pub fn beyond(self, threshold: f64) -> Self {
        Self { threshold, ..self }
    }

    /// The test for a difference that also varies so.
    pub fn with(self, variation: Variation) -> Self {
        Self { variation, ..self }
    }

    /// The test for a difference of thinned sums.
    pub fn blurred(self, blur: Blur) -> Self {
        Self { blur, ..self }
    }

    pub fn is_exceeded(&self, before: f64, after: f64) -> bool {
        // Most differences are far too small, which this bound shows without a logarithm.
        self.most_statistic(before, after) >= self.threshold.powi(2)
            && self.score(before, after).abs() > self.threshold
    }

    /// The normal deviate that is as unlikely as the change, with its sign.
    pub fn score(&self, before: f64, after: f64) -> f64 {
        let statistic = self.statistic(before, after);
        if before == after || statistic <= 0.0 {
            return 0.0;
        }
        // The variance at which the difference would be as unlikely as the counts are.
        let sampling = (after - before).powi(2) / statistic + self.blur.if_alike(before, after);
        // At this level, the test is one of the square roots of the rates. Otherwise the more a
        // function grew, the more its own variation would hide that.
        let roots = [before, after].map(|it| it.max(0.0).sqrt());
        let level = match self.exposure.basis {
            Basis::Rate(_) => f64::midpoint(roots[0], roots[1]).powi(2),
            // A share varies as much as the rest does.
            Basis::Share => {
                (roots[0].min(1.0).asin() + roots[1].min(1.0).asin())
                    .sin()
                    .powi(2)
                    / 4.0
            }
        };
        let variance = self.variation.per_core * level;
        let variation = Variation {
            variance,
            ..self.variation
        };
        variation.as_normal((after - before) / (sampling + variance).sqrt(), sampling)
    }

    /// Half the width of a 95% interval around the difference.
    pub fn uncertainty(&self, before: f64, after: f64) -> f64 {
        let variance = |weight: f64| match self.exposure.basis {
            Basis::Rate(_) => weight,
            Basis::Share => (weight * (1.0 - weight)).max(0.0),
        };
        let [per_before, per_after] = self.exposure.samples_per_unit;
        let sampling =
            variance(before) / per_before + variance(after) / per_after + self.blur.variance();
        (sampling + self.variation.variance).sqrt() * self.variation.quantile(NORMAL_95, sampling)
    }

    /// Twice Pearson's statistic, which [`Self::statistic`] never exceeds.
    fn most_statistic(&self, before: f64, after: f64) -> f64 {
        let [per_before, per_after] = self.exposure.samples_per_unit;
        let pooled = (before * per_before + after * per_after) / (per_before + per_after);
        let variance = match self.exposure.basis {
            Basis::Rate(_) => pooled,
            Basis::Share => pooled * (1.0 - pooled),
        };
        2.0 * (after - before).powi(2) / (variance * (1.0 / per_before + 1.0 / per_after)).max(0.0)
    }

    fn statistic(&self, before: f64, after: f64) -> f64 {
        let [per_before, per_after] = self.exposure.samples_per_unit;
        let counts = [before * per_before, after * per_after];
        let pooled = (counts[0] + counts[1]) / (per_before + per_after);
        let expected = [pooled * per_before, pooled * per_after];
        // Half a sample comes off, as counts are whole and the threshold is for a smooth curve.
        let excess = counts[1] - expected[1];
        let excess = (excess.abs() - 0.5).max(0.0).copysign(excess);

        let mut statistic = deviance(expected[0], -excess) + deviance(expected[1], excess);
        if self.exposure.basis == Basis::Share {
            // The totals are fixed, so the samples that fell elsewhere are evidence too.
            statistic += deviance(per_before - expected[0], excess)
                + deviance(per_after - expected[1], -excess);
        }
        statistic
    }

    pub fn detectable_growth(&self, before: f64) -> Option<f64> {
        let most = match self.exposure.basis {
            Basis::Rate(_) => 1e4,
            Basis::Share => 1.0 - before,
        };
        let exceeds = |growth| self.is_exceeded(before, before + growth);
        exceeds(most).then(|| least_where(most, exceeds))
    }
}

/// The standard deviations that chance exceeds, either way, so often.
pub(crate) fn threshold(chance: f64) -> f64 {
    let chance = if chance > LEAST_CHANCE {
        chance.min(1.0)
    } else {
        LEAST_CHANCE
    };
    // Newton's method on the logarithm, from above. `changes` asks thousands of times.
    (0..6).fold((-2.0 * chance.ln()).sqrt(), |z, _| {
        let (tail, slope) = (
            libm::erfc(z / SQRT_2),
            (2.0 / PI).sqrt() * (-z * z / 2.0).exp(),
        );
        (z + (tail / chance).ln() * tail / slope).max(0.0)
    })
}

/// One cell's term of the G statistic: 2 · observed · ln(observed / expected).
fn deviance(expected: f64, excess: f64) -> f64 {
    let observed = expected + excess;
    if observed <= 0.0 || expected <= 0.0 {
        return 0.0;
    }
    2.0 * observed * libm::log1p(excess / expected)
}

/// The point in `0..=high` from which on `holds` is true.
fn least_where(mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    let mut low = 0.0;
    for _ in 0..48 {
        let middle = f64::midpoint(low, high);
        if holds(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thresholds_are_the_normal_quantiles() {
        let exposure = Exposure {
            samples_per_unit: [1.0; 2],
            basis: Basis::CORES,
        };
        for (tests, quantile) in [(1, 1.959_964), (5, 2.575_829), (50, 3.290_527)] {
            assert!((Noise::new(exposure, tests).threshold - quantile).abs() < 1e-5);
        }
        for chance in [1.0, 0.9, 1e-3, 1e-12, 1e-100] {
            assert!((libm::erfc(threshold(chance) / SQRT_2) / chance - 1.0).abs() < 1e-9);
        }
        assert!(threshold(0.0) > 37.0);
    }
}
