//! Value columns.

/// What a column's numbers count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Occurrences.
    Count,
    /// Time.
    Nanoseconds,
    /// Memory.
    Bytes,
    /// Anything else, by the name that its source gave it.
    Other(String),
}

/// A value column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    /// The name that `--metric` selects.
    pub name: String,
    /// What the numbers count.
    pub unit: Unit,
}

impl Metric {
    /// The name of the column that counts samples.
    pub const SAMPLES: &str = "samples";
    /// The name of the column that holds the time which the samples stand for.
    pub const TIME: &str = "time";

    /// The name of the first column of two-column folded stacks.
    pub const BEFORE: &str = "before";
    /// The name of their second column.
    pub const AFTER: &str = "after";

    /// The column that counts samples.
    pub fn samples() -> Self {
        Self {
            name: Self::SAMPLES.into(),
            unit: Unit::Count,
        }
    }

    /// The column that holds the time which the samples stand for.
    pub fn time() -> Self {
        Self {
            name: Self::TIME.into(),
            unit: Unit::Nanoseconds,
        }
    }
}
