//! How high a signal stands, and how surely it has risen.

use std::iter::Sum;

use flame_profile::Measure;

use super::signal::Signal;
use crate::Basis;
use crate::stats::{Exposure, Noise, Point, Variation};

/// Beside a function with this share of its service there is no rest to compare it with.
const NEARLY_ALL: f64 = 0.85;

/// Such a function may only have more work, unless it grows by this much.
const LEAST_GROWTH_ALONE: f64 = 0.4;

/// A signal during some time. Weights are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Level {
    pub weight: f64,
    /// The weight of its whole service.
    pub whole: f64,
    /// The samples behind `whole`.
    pub samples: f64,
    /// How long sampling ran.
    pub seconds: f64,
}

impl<'a> Sum<&'a Level> for Level {
    fn sum<I: Iterator<Item = &'a Self>>(levels: I) -> Self {
        levels.fold(Self::default(), |sum, it| Self {
            weight: sum.weight + it.weight,
            whole: sum.whole + it.whole,
            samples: sum.samples + it.samples,
            seconds: sum.seconds + it.seconds,
        })
    }
}

/// What a signal's weight is set against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yardstick {
    /// Its service's, which cancels out traffic and the machine's speed.
    Share,
    /// Time.
    Rate,
}

impl Yardstick {
    pub(super) fn base(self, level: Level) -> f64 {
        match self {
            Self::Share => level.whole,
            Self::Rate => level.seconds,
        }
    }

    fn value(self, level: Level) -> f64 {
        level.weight / self.base(level).max(f64::MIN_POSITIVE)
    }

    /// In standard deviations, against sampling noise and the variation within each side.
    pub(super) fn score(self, sides: [&[Level]; 2]) -> f64 {
        let sums: [Level; 2] = sides.map(|it| it.iter().sum());
        let both: Level = sums.iter().sum();
        if both.samples == 0.0 || sums.iter().any(|it| self.base(*it) == 0.0) {
            return 0.0;
        }
        let period = both.whole / both.samples;
        let points = |side: &[Level], weight: fn(&Level) -> f64| {
            Vec::from_iter(side.iter().map(|it| Point {
                cpu_seconds: weight(it),
                seconds: it.seconds,
                seconds_per_hz: it.seconds * period,
            }))
        };
        let [before, after] = sides.map(|side| {
            let part = points(side, |it| it.weight);
            match self {
                Self::Share => Variation::of_share(&part, &points(side, |it| it.whole)),
                Self::Rate => Variation::of(&part),
            }
        });
        let exposure = Exposure {
            samples_per_unit: sums.map(|it| self.base(it) / period),
            basis: match self {
                Self::Share => Basis::Share,
                Self::Rate => Basis::CORES,
            },
        };
        (Noise::new(exposure, 1).with(before.plus(after)))
            .score(self.value(sums[0]), self.value(sums[1]))
    }
}

/// A signal's rise from one level to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// What rose.
    pub signal: Signal,
    /// What it is set against.
    pub yardstick: Yardstick,
    /// By that, before and after.
    pub values: [f64; 2],
}

impl Step {
    pub(super) fn new(signal: Signal, measure: Measure, levels: [Level; 2]) -> Self {
        let has_rest = Yardstick::Share.value(levels[0]) < NEARLY_ALL;
        let yardstick = match measure == Measure::Cpu && has_rest {
            true => Yardstick::Share,
            false => Yardstick::Rate,
        };
        Self {
            signal,
            yardstick,
            values: levels.map(|it| yardstick.value(it)),
        }
    }

    /// Where `levels` stand between the old level, 0, and the new one, 1.
    pub(super) fn height(&self, levels: &[Level]) -> f64 {
        let [before, after] = self.values;
        (self.yardstick.value(levels.iter().sum()) - before) / (after - before)
    }

    /// The weight by which `level` is above the middle of the step.
    pub(super) fn surplus(&self, level: Level) -> f64 {
        level.weight - f64::midpoint(self.values[0], self.values[1]) * self.yardstick.base(level)
    }

    /// The weight a second that it has added at the level `after`.
    pub(super) fn excess(&self, after: Level) -> f64 {
        let [old, new] = self.values;
        match self.yardstick {
            Yardstick::Share => (new - old) / (1.0 - old) * after.whole / after.seconds,
            Yardstick::Rate => new - old,
        }
    }

    /// Whether it makes the same work cost more by the part `growth`, and by `weight` a second.
    pub(super) fn exceeds(&self, growth: f64, weight: f64, after: Level) -> bool {
        let (excess, [old, _]) = (self.excess(after), self.values);
        let least = match self.yardstick {
            Yardstick::Share => growth * (after.whole / after.seconds - excess),
            Yardstick::Rate => LEAST_GROWTH_ALONE * old,
        };
        excess >= least.max(weight)
    }
}
