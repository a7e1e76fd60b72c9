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
const LEAST_GROWTH_OF_SIZE: f64 = 0.25;

/// A call with this share is where all work comes in, and grows with the traffic.
const ENTRANCE: f64 = 0.78;

/// No verdict blames a part that grows by less against the rest. The factor rises with the load.
const LEAST_FACTORS: [f64; 2] = [1.15, 1.4];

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
    /// Time too, for a size, which has no sampling noise.
    Size,
}

impl Yardstick {
    pub(super) fn base(self, level: Level) -> f64 {
        match self {
            Self::Share => level.whole,
            Self::Rate | Self::Size => level.seconds,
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
        if self == Self::Size {
            return f64::INFINITY.copysign(self.value(sums[1]) - self.value(sums[0]));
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
                _ => Variation::of(&part),
            }
        });
        let exposure = Exposure {
            samples_per_unit: sums.map(|it| self.base(it) / period),
            basis: match self {
                Self::Share => Basis::Share,
                _ => Basis::CORES,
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
        let has_rest = !signal.is_own_code || Yardstick::Share.value(levels[0]) < NEARLY_ALL;
        let yardstick = match measure {
            Measure::Cpu if has_rest => Yardstick::Share,
            Measure::Cpu | Measure::Waits => Yardstick::Rate,
            Measure::Memory => Yardstick::Size,
        };
        Self {
            signal,
            yardstick,
            values: levels.map(|it| yardstick.value(it)),
        }
    }

    pub(super) fn size(&self) -> f64 {
        self.values[1] - self.values[0]
    }

    /// The same step, up to another level.
    pub(super) fn to(&self, after: Level) -> Self {
        let values = [self.values[0], self.yardstick.value(after)];
        Self { values, ..*self }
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
            Yardstick::Rate | Yardstick::Size => new - old,
        }
    }

    /// Whether more traffic alone could hardly have done it, beside a service's timers.
    pub(super) fn outgrows_its_service(&self, [before, after]: [Level; 2]) -> bool {
        let [old, new] = self.values;
        let rest = |it: Level| (it.whole - it.weight) / it.seconds;
        let least = (rest(after) / rest(before)).sqrt();
        self.yardstick != Yardstick::Share
            || ((self.signal.is_own_code || old < ENTRANCE)
                && new * (1.0 - old)
                    >= old * (1.0 - new) * least.clamp(LEAST_FACTORS[0], LEAST_FACTORS[1]))
    }

    /// Whether the calls `around` it have kept their share, as when it was renamed or inlined.
    pub(super) fn has_only_moved(&self, around: [Level; 2]) -> bool {
        let ([old, new], [before, after]) =
            (self.values, around.map(|it| Yardstick::Share.value(it)));
        let if_real = (1.0 - before) * (new - old) / (1.0 - old);
        self.yardstick == Yardstick::Share && before < ENTRANCE && after - before < if_real / 2.0
    }

    /// Whether it makes the same work cost more by the part `growth`, and by `weight` a second.
    pub(super) fn exceeds(&self, growth: f64, weight: f64, after: Level) -> bool {
        let (excess, [old, _]) = (self.excess(after), self.values);
        let least = match self.yardstick {
            Yardstick::Share => growth * (after.whole / after.seconds - excess),
            Yardstick::Rate => LEAST_GROWTH_ALONE * old,
            Yardstick::Size => LEAST_GROWTH_OF_SIZE * old,
        };
        excess >= least.max(weight)
    }
}
