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
    /// Before and after: as they are, and with the echo taken out of both alike.
    weights: [f64; 2],
    levelled: [f64; 2],
    /// The growth that only mirrors another function's fall.
    pub echo: f64,
}

impl Reality {
    /// `change` is the row's weight, which is negative on the first side.
    pub fn add(&mut self, fate: Fate, change: f64) {
        let echo = -f64::from(fate.echo) * change.min(0.0);
        let (side, scale) = (usize::from(change > 0.0), f64::from(1.0 + fate.echo).sqrt());
        let levelled = change * [scale, scale.recip()][side];
        self.weights[side] += change.abs();
        self.levelled[side] += levelled.abs();
        if fate.may_have_moved {
            self.unbacked[0] += if fate.direction > 0.0 { 0.0 } else { levelled };
            self.unbacked[1] += if fate.direction < 0.0 { 0.0 } else { levelled };
        }
        self.echo += match fate {
            // Its true growth is that of its part, which also has its old name.
            Fate {
                is_renamed: true, ..
            } => change.max(0.0),
            Fate { is_rival: true, .. } => 0.0,
            _ => echo.max(0.0),
        };
        self.told[usize::from(fate.direction < 0.0)] += f64::from(fate.stake) * change;
    }

    pub fn include(&mut self, part: Self) {
        for it in [0, 1] {
            self.weights[it] += part.weights[it];
            self.levelled[it] += part.levelled[it];
            self.unbacked[it] += part.unbacked[it];
            self.told[it] += part.told[it];
        }
    }

    /// Whether most of the rows' change, `delta`, came from or went to other functions.
    pub fn has_moved(self, delta: f64) -> bool {
        let larger = |[before, after]: [f64; 2]| before.max(after);
        let unbacked = self.unbacked[usize::from(delta < 0.0)] / larger(self.levelled);
        unbacked / (delta / larger(self.weights)) > 0.5
    }

    /// Whether a verdict speaks of it.
    pub fn is_told(self, delta: f64) -> bool {
        self.told[usize::from(delta < 0.0)] >= TOLD_SHARE && !self.has_moved(delta)
    }
}
