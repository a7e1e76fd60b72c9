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

impl Unit {
    /// The unit of numbers whose source does not say what they count.
    pub const UNSTATED: Self = Self::Other(String::new());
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

    /// What people are told of the column [`Self::unstated`].
    pub const WEIGHT: &str = "weight";

    /// The column that counts samples.
    pub fn samples() -> Self {
        Self {
            name: Self::SAMPLES.into(),
            unit: Unit::Count,
        }
    }

    /// The column of a file that does not say what its numbers count. They often are samples, so
    /// that name selects it too, but it is never shown.
    pub fn unstated() -> Self {
        Self {
            name: Self::SAMPLES.into(),
            unit: Unit::UNSTATED,
        }
    }

    /// The name for people and for other programs.
    pub fn shown_name(&self) -> &str {
        match self.name == Self::SAMPLES && self.unit == Unit::UNSTATED {
            true => Self::WEIGHT,
            false => &self.name,
        }
    }

    /// What the sum of two columns holds, if they can be added.
    pub fn summed_with<'a>(&'a self, other: &'a Self) -> Option<&'a Self> {
        match (&self.unit, &other.unit) {
            _ if self.name != other.name => None,
            (own, others) if own == others => Some(self),
            (Unit::Count, unit) if *unit == Unit::UNSTATED => Some(other),
            (unit, Unit::Count) if *unit == Unit::UNSTATED => Some(self),
            _ => None,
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
