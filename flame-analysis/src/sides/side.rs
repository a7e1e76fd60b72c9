//! Putting one profile's weights on the common scale.

use flame_profile::formats::folded::MissingMetric;

use flame_profile::{Frame, Measure, Metric, Profile, RARE_CALL, Row, SHORTENED, Unit};

use crate::Basis;
use crate::stats::Exposure;

/// Why two profiles cannot be compared.
#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    /// The second profile lacks the column.
    #[error(transparent)]
    MissingMetric(#[from] MissingMetric),
    /// Shares are compared, and a profile's total is zero.
    #[error("a profile with no weight has no shares to compare; loosen the filters")]
    NoWeight,
}

pub(super) struct Side<'a> {
    profile: &'a Profile,
    column: usize,
    /// The weight that makes one unit of the basis.
    divisor: f64,
    basis: Basis,
}

impl<'a> Side<'a> {
    pub fn in_cores(profile: &'a Profile, metric: &str) -> Option<Self> {
        let column = profile.metric_index(Metric::TIME)?;
        let duration = profile.duration.filter(|duration| !duration.is_zero())?;
        let is_cpu_time = matches!(metric, Metric::SAMPLES | Metric::TIME)
            && profile.metrics()[column].unit == Unit::Nanoseconds;
        is_cpu_time.then_some(Self {
            profile,
            column,
            divisor: duration.as_nanos() as f64,
            basis: Basis::CORES,
        })
    }

    /// For a history of waits or of memory, by its first column.
    pub fn as_level(profile: &'a Profile, measure: Measure) -> Option<Self> {
        let duration = profile.duration.filter(|duration| !duration.is_zero())?;
        (profile.metrics() == measure.metrics()).then_some(Self {
            profile,
            column: 0,
            divisor: match measure {
                Measure::Memory => Measure::GIGABYTE,
                _ => duration.as_secs_f64() * 1e6,
            },
            basis: Basis::Rate(measure),
        })
    }

    pub fn in_shares(profile: &'a Profile, metric: &str) -> Result<Self, CompareError> {
        let column = (profile.metric_index(metric)).ok_or_else(|| MissingMetric(metric.into()))?;
        match profile.total(column) {
            0.0 => Err(CompareError::NoWeight),
            divisor => Ok(Self {
                profile,
                column,
                divisor,
                basis: Basis::Share,
            }),
        }
    }

    pub fn row_weights(&self) -> Vec<f64> {
        self.values().map(|value| value / self.divisor).collect()
    }

    /// Time in which a thread had nothing to run takes no cores.
    fn values(&self) -> impl Iterator<Item = f64> {
        let may_idle = self.basis == Basis::CORES && self.profile.may_wait();
        let is_idle = move |row: &Row<'_>| may_idle && self.profile.waits(row);
        (self.profile.rows()).map(move |row| {
            if is_idle(&row) {
                0.0
            } else {
                row.values[self.column]
            }
        })
    }

    /// What a nanosecond of the profile's time weighs.
    pub fn weight_of_a_nanosecond(&self) -> f64 {
        match self.profile.metric_index(Metric::TIME) {
            Some(time) if time != self.column => {
                self.profile.total(self.column) / self.profile.total(time) / self.divisor
            }
            _ => 1.0 / self.divisor,
        }
    }

    /// Format 1 could leave a call out once in a roll-up, and once more in a sum of roll-ups.
    pub fn hidden_weight(&self) -> f64 {
        let is_marker = |frame: &Frame| self.profile.name(frame.function) == SHORTENED;
        match self.profile.frame_table().any(is_marker) {
            true => 2.0 * RARE_CALL * self.profile.total(self.column) / self.divisor,
            false => 0.0,
        }
    }

    fn samples(&self) -> Option<f64> {
        self.profile.sample_count(self.column)
    }
}

pub(super) fn exposure(sides: &[Side<'_>; 2], basis: Basis) -> Option<Exposure> {
    let samples = [sides[0].samples()?, sides[1].samples()?];
    let weight_of_a_sample = |side: usize| {
        let total = sides[side].profile.total(sides[side].column);
        (samples[side] > 0.0 && total > 0.0).then(|| total / samples[side])
    };
    // A side with no samples does not show its frequency; take it to be the other's.
    let per_unit = |side: usize| {
        let weight = weight_of_a_sample(side).or_else(|| weight_of_a_sample(1 - side))?;
        Some(sides[side].divisor / weight)
    };
    Some(Exposure {
        samples_per_unit: [per_unit(0)?, per_unit(1)?],
        basis,
    })
}
