//! The unit of a comparison.

/// What the numbers of a comparison measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// CPU seconds for each second that was sampled.
    Cores,
    /// A fraction of the profile's total, from 0 to 1. Used where a profile has no duration.
    Share,
}

impl Basis {
    /// A value for people to read, with its unit: `0.250 cores`, `25.00%`.
    pub fn describe(self, value: f64) -> String {
        match self {
            Self::Cores if value != 0.0 && value.abs() < 0.001 => format!("{value:.5} cores"),
            Self::Cores => format!("{value:.3} cores"),
            Self::Share => format!("{:.2}%", value * 100.0),
        }
    }

    /// Two values with as few digits as tell them apart: `0.20 → 0.28 cores`.
    pub fn describe_pair(self, before: f64, after: f64) -> String {
        let is_fine = before.max(after) < 0.1 || (after - before).abs() < 0.02;
        match self {
            Self::Cores if is_fine => format!("{before:.3} → {after:.3} cores"),
            Self::Cores => format!("{before:.2} → {after:.2} cores"),
            Self::Share => format!("{:.1}% → {:.1}%", before * 100.0, after * 100.0),
        }
    }

    /// One value, with a sign.
    pub fn describe_change(self, delta: f64) -> String {
        let sign = if delta < 0.0 { '-' } else { '+' };
        format!("{sign}{}", self.describe(delta.abs()))
    }
}
