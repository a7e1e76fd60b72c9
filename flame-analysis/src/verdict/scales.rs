//! How surely a set of stacks changed: by itself, and as a share of a larger set.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::calls::{Calls, add};
use crate::Basis;
use crate::sides::Sides;
use crate::stats::{self, Blur, Exposure, Noise, Point, Sum, Variation};

/// Weights that are no sample counts are judged as if each side had so many samples.
const SAMPLES_IF_UNKNOWN: f64 = 1e5;

pub(super) struct Scales<'a> {
    sides: &'a Sides,
    exposure: Exposure,
    noise: Noise,
    idle: [Vec<Point>; 2],
    /// How the weight of what did not change scaled. Shares fall when anything else grows.
    pub usual_growth: f64,
}

/// Some stacks, added up.
#[derive(Clone, Default)]
pub(super) struct Measured {
    pub weights: [f64; 2],
    variances: [f64; 2],
    /// Empty where only sampling noise is to count.
    series: [Vec<Point>; 2],
}

impl Measured {
    pub fn of_weights(weights: [f64; 2]) -> Self {
        Self {
            weights,
            ..Self::default()
        }
    }

    /// What is left without `part`.
    pub fn without(&self, part: &Self) -> Self {
        let mut rest = self.clone();
        for side in [0, 1] {
            rest.weights[side] = (rest.weights[side] - part.weights[side]).max(0.0);
            // The whole is exact, so what the part got too much is what the rest lacks.
            rest.variances[side] = part.variances[side];
            for (point, of_part) in rest.series[side].iter_mut().zip(&part.series[side]) {
                point.cpu_seconds = (point.cpu_seconds - of_part.cpu_seconds).max(0.0);
            }
        }
        rest
    }
}

impl<'a> Scales<'a> {
    pub fn new(sides: &'a Sides) -> Self {
        let exposure = sides.exposure.unwrap_or_else(|| {
            let total = |side: &Vec<f64>| side.iter().sum::<f64>();
            let larger = total(&sides.weights[0]).max(total(&sides.weights[1]));
            Exposure {
                samples_per_unit: [SAMPLES_IF_UNKNOWN / larger; 2],
                basis: sides.basis,
            }
        });
        Self {
            usual_growth: match sides.basis {
                Basis::Rate(_) => 1.0,
                Basis::Share => median_growth(sides),
            },
            sides,
            exposure,
            noise: Noise::new(exposure, 1),
            idle: sides.slices.each_ref().map(|it| stats::idle_points(it)),
        }
    }

    pub fn counts(&self, weights: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|side| weights[side] * self.exposure.samples_per_unit[side])
    }

    pub fn samples(&self, weights: [f64; 2]) -> f64 {
        self.counts(weights).iter().sum()
    }

    pub fn measure(&self, calls: &Calls<'_>, stacks: &[bool]) -> Measured {
        let mut measured = Measured::default();
        for (node, _) in calls.nodes.iter().zip(stacks).filter(|(_, is_in)| **is_in) {
            add(&mut measured.weights, node.weights);
            add(&mut measured.variances, node.variances);
        }
        measured.series = [0, 1].map(|side| {
            let point = |(&idle, rows): (&Point, &Vec<(u32, f32)>)| {
                let rows = rows.iter().filter(|&&(node, _)| stacks[node as usize]);
                Point {
                    cpu_seconds: rows.map(|&(_, seconds)| f64::from(seconds)).sum(),
                    ..idle
                }
            };
            (self.idle[side].iter().zip(&calls.slices[side]).map(point)).collect()
        });
        measured
    }

    /// The score of a change in weight, in standard deviations.
    pub fn by_itself(&self, part: &Measured, sum: Sum) -> f64 {
        let [before, after] = stats::closest(part.weights, self.hidden(sum));
        self.test_of(part, sum).score(before, after)
    }

    /// The same against sampling noise alone.
    pub fn by_counts(&self, [before, after]: [f64; 2]) -> f64 {
        self.noise.score(before, after)
    }

    /// The same for a change beyond scaling by `factor`.
    pub fn beyond(&self, factor: f64, [before, after]: [f64; 2]) -> f64 {
        let mut exposure = self.exposure;
        (exposure.samples_per_unit[0], exposure.basis) =
            (exposure.samples_per_unit[0] / factor, Basis::CORES);
        self.noise.exposed(exposure).score(factor * before, after)
    }

    /// The least growth of a service's total that would score `threshold`.
    pub fn detectable(&self, whole: &Measured, threshold: f64) -> Option<f64> {
        (self.test_of(whole, Sum::Total).beyond(threshold)).detectable_growth(whole.weights[0])
    }

    fn test_of(&self, part: &Measured, sum: Sum) -> Noise {
        let [before, after] = part.series.each_ref().map(|it| Variation::of(it));
        let blur = Blur::of(&self.sides.thinned, sum, part.variances);
        self.noise.blurred(blur).with(before.plus(after))
    }

    /// The score of a change in the share that `part` has of `whole`.
    pub fn as_share(&self, part: &Measured, whole: &Measured, sum: Sum) -> f64 {
        if whole.weights.contains(&0.0) {
            return 0.0;
        }
        let share = |weights: [f64; 2]| [0, 1].map(|side| weights[side] / whole.weights[side]);
        let [before, after] = stats::closest(share(part.weights), share(self.hidden(sum)));
        let exposure = Exposure {
            samples_per_unit: self.counts(whole.weights),
            basis: Basis::Share,
        };
        let variation = |side: usize| Variation::of_share(&part.series[side], &whole.series[side]);
        let blur = Blur::of(&self.sides.thinned, sum, part.variances).in_shares(whole.weights);
        let noise = self.noise.exposed(exposure).blurred(blur);
        (noise.with(variation(0).plus(variation(1)))).score(before.min(1.0), after.min(1.0))
    }

    fn hidden(&self, sum: Sum) -> [f64; 2] {
        match sum {
            Sum::Call => self.sides.hidden,
            _ => [0.0; 2],
        }
    }
}

/// How the self weight of the median sample's function changed.
fn median_growth(sides: &Sides) -> f64 {
    let mut by_service = IndexMap::<_, [f64; 2], RandomState>::default();
    for side in [0, 1] {
        for (row, &node) in sides.leaves[side].iter().enumerate() {
            let key = (
                sides.roster.of_rows[side][row],
                sides.code_at(node).identity,
            );
            by_service.entry(key).or_default()[side] += sides.row_weights[side][row];
        }
    }
    let mut functions = Vec::from_iter(by_service.into_values());
    functions.retain(|it| it[0] > 0.0 && it[1] > 0.0);
    functions.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
    let mut left = functions.iter().map(|it| it[0].min(it[1])).sum::<f64>() / 2.0;
    let median = functions.into_iter().find(|it| {
        left -= it[0].min(it[1]);
        left <= 0.0
    });
    median.map_or(1.0, |[before, after]| after / before)
}
