//! Weights as text.

use crate::{Metric, Unit, printable};

impl Metric {
    /// A value of this column for people to read, with its unit: `1,234 samples`, `52.6 ms`.
    pub fn describe(&self, value: f64) -> String {
        // The columns of two-column folded stacks are named for their sides, not for what they count.
        if self.unit == Unit::Count && matches!(&*self.name, Self::BEFORE | Self::AFTER) {
            return Self::samples().describe(value);
        }
        match &self.unit {
            Unit::Count if value == 1.0 && self.name == Self::SAMPLES => "1 sample".into(),
            Unit::Count => format!("{} {}", grouped(value), printable(&self.name)),
            Unit::Nanoseconds => scaled(value, 1000.0, &["ns", "µs", "ms", "s"]),
            Unit::Bytes => scaled(value, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]),
            Unit::Other(unit) if unit.is_empty() => grouped(value),
            Unit::Other(unit) if unit == "us" => scaled(value, 1000.0, &["µs", "ms", "s"]),
            Unit::Other(unit) => format!("{} {}", grouped(value), printable(unit)),
        }
    }
}

/// Drops the error that sums of decimal fractions gather, so that 0.1 + 0.2 prints as 0.3.
pub(crate) fn tidy(value: f64) -> f64 {
    if value.fract() == 0.0 {
        return value;
    }
    format!("{value:.12e}").parse().unwrap_or(value)
}

/// With a comma before each three digits.
pub fn grouped(value: f64) -> String {
    // Whole numbers are the rule, and much quicker to print as such.
    let mut text = match value as i64 {
        whole if whole as f64 == value => itoa::Buffer::new().format(whole).to_owned(),
        _ => tidy(value).to_string(),
    };
    let mut position = text.find('.').unwrap_or(text.len());
    while position > 3 + usize::from(value < 0.0) {
        position -= 3;
        text.insert(position, ',');
    }
    text
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    format!(
        "{} {}",
        grouped((value * 100.0).round() / 100.0),
        units[unit]
    )
}
