//! The columns of waits, which the sampler and the store keep differently.

use flame_profile::{Metric, Profile};
use flame_sampler::Mode;

/// Gives sampled waits the store's columns: a count, and nanoseconds.
pub fn waits_as_stored(profile: &mut Profile) {
    let metrics = [Metric::samples(), Metric::time()];
    profile.convert(metrics.into(), |values| {
        (values[0], values[1]) = (values[1].round(), (values[0] * 1e3).round());
    });
}

/// The reverse of [`waits_as_stored`].
pub fn waits_as_sampled(profile: &mut Profile) {
    profile.convert(Mode::OffCpu.metrics(), |values| {
        (values[0], values[1]) = ((values[1] / 1e3).round(), values[0]);
    });
}

#[cfg(test)]
mod tests {
    use flame_profile::{LabelsId, StackId};

    use super::*;

    #[test]
    fn waits_are_stored_as_a_count_and_nanoseconds() {
        let mut profile = Profile::new(Mode::OffCpu.metrics());
        profile.add(LabelsId::EMPTY, StackId::EMPTY, &[1500.0, 3.0]);
        waits_as_stored(&mut profile);
        assert_eq!(profile.rows().next().unwrap().values, [3.0, 1_500_000.0]);
        waits_as_sampled(&mut profile);
        assert_eq!(profile.rows().next().unwrap().values, [1500.0, 3.0]);
    }
}
