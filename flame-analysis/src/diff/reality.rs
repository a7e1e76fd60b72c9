//! How much of a change the verdicts stand behind.

use crate::verdict::Fate;

/// A call is part of a verdict once it holds so much of that verdict's change.
const TOLD_SHARE: f64 = 0.15;

/// The change of some rows, by what the verdicts make of them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reality {
    /// In the services whose cost moved: the change outside the parts that really grew, and that
    /// outside those that fell.
    unbacked: [f64; 2],
    /// The shares that they have of the verdicts of growth, and of those of a fall.
    told: [f64; 2],
    /// The weights before and after, and what the first would be with its echo.
    weights: [f64; 3],
    /// The growth that only mirrors another function's fall.
    pub echo: f64,
}

impl Reality {
    /// `change` is the row's weight, which is negative on the first side.
    pub fn add(&mut self, fate: Fate, change: f64) {
        let echo = -f64::from(fate.echo) * change.min(0.0);
        self.weights[usize::from(change > 0.0)] += change.abs();
        self.weights[2] += echo - change.min(0.0);
        if fate.may_have_moved {
            self.unbacked[0] += if fate.direction > 0.0 {
                0.0
            } else {
                change - echo
            };
            self.unbacked[1] += if fate.direction < 0.0 {
                0.0
            } else {
                change - echo
            };
        }
        self.echo += if fate.is_rival { 0.0 } else { echo.max(0.0) };
        self.told[usize::from(fate.direction < 0.0)] += f64::from(fate.stake) * change;
    }

    pub fn include(&mut self, part: Self) {
        (0..3).for_each(|it| self.weights[it] += part.weights[it]);
        for direction in [0, 1] {
            self.unbacked[direction] += part.unbacked[direction];
            self.told[direction] += part.told[direction];
        }
    }

    /// Whether most of the rows' change, `delta`, came from or went to other functions.
    pub fn has_moved(self, delta: f64) -> bool {
        let [before, after, expected] = self.weights;
        let unbacked = self.unbacked[usize::from(delta < 0.0)] / expected.max(after);
        unbacked / (delta / before.max(after)) > 0.5
    }

    /// Whether a verdict speaks of it.
    pub fn is_told(self, delta: f64) -> bool {
        self.told[usize::from(delta < 0.0)] >= TOLD_SHARE && !self.has_moved(delta)
    }
}
