//! How closely waits and memory were watched, which no sampling rate says.

use std::time::Duration;

use flame_profile::{Measure, Slice};

use super::causes::Cause;
use crate::Basis;
use crate::stats::Exposure;

/// However many waits were timed, those of one moment have one cause, and count as one.
pub(crate) const LEAST_SECONDS_A_SIGHTING: f64 = 0.25;
/// The least that a sampled page fault stands for.
const REGION_BYTES: f64 = (2 << 20) as f64;

/// Also takes out the waits of threads that have nothing to do, which are never to blame.
pub(super) fn of_waits(
    causes: &[Vec<Cause>; 2],
    sightings: &[Vec<f64>; 2],
    row_weights: &mut [Vec<f64>; 2],
    slices: &mut [Vec<Slice>; 2],
) -> Exposure {
    let seconds =
        (slices.each_ref()).map(|it| it.iter().map(|it| it.sampled.as_secs_f64()).sum::<f64>());
    let (mut waited, mut count) = (0.0, 0.0);
    for side in [0, 1] {
        let weights = &mut row_weights[side];
        for (row, cause) in causes[side].iter().enumerate() {
            if cause.reason.is_some_and(|it| it.is_idle()) {
                weights[row] = 0.0;
            } else {
                waited += weights[row] * seconds[side];
                count += sightings[side][row];
            }
        }
        for slice in &mut slices[side] {
            (slice.rows).retain(|&(row, _)| weights.get(row as usize).is_some_and(|it| *it > 0.0));
        }
    }
    let period = (waited / count.max(1.0)).max(LEAST_SECONDS_A_SIGHTING);
    for slice in slices.iter_mut().flatten() {
        slice.period = Duration::from_secs_f64(period);
    }
    Exposure {
        samples_per_unit: seconds.map(|it| it / period),
        basis: Basis::Rate(Measure::Waits),
    }
}

/// A longer range holds the same samples for longer, and so has no more of them.
pub(super) fn of_memory(slices: &mut [Vec<Slice>; 2]) -> Exposure {
    let samples_per_unit = Measure::GIGABYTE / REGION_BYTES;
    for side in slices {
        let sampled: Duration = side.iter().map(|it| it.sampled).sum();
        (side.iter_mut()).for_each(|it| it.period = sampled.div_f64(samples_per_unit));
    }
    Exposure {
        samples_per_unit: [samples_per_unit; 2],
        basis: Basis::Rate(Measure::Memory),
    }
}
