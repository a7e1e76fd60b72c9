//! Which weights are counts of samples. Only those say how much of a change can be luck.

use super::{Metric, Profile, Unit};

/// No timer runs faster than at 100 kHz, so no period in nanoseconds or cycles is below this.
pub(crate) const SHORTEST_PERIOD: u64 = 10_000;
/// A total up to this is too little for cycles, bytes, or time in a unit finer than a sample.
const SMALL_TOTAL: u128 = 100_000;
/// So many stacks do not share a trait by chance.
const MANY_STACKS: usize = 8;

impl Profile {
    /// The number of samples behind a column, where that is known or the weights show it.
    ///
    /// It is known for [`Metric::samples`] and the time beside it. Weights of
    /// [no stated unit](Metric::unstated) are divided by their common period, if they have one.
    /// They then count samples if their total is small, or if many stacks were seen just once.
    pub fn sample_count(&self, metric_index: usize) -> Option<f64> {
        let column = self.metric_index(Metric::SAMPLES)?;
        // The number of samples says little about the noise in a column such as bytes.
        if metric_index != column && self.metrics[metric_index].name != Metric::TIME {
            return None;
        }
        let weights = self.rows().map(|row| row.values[column]);
        let whole = |weight: f64| (weight as u64 as f64 == weight).then_some(weight as u64);
        let mut weights: Vec<u64> = weights.map(whole).collect::<Option<_>>()?;
        weights.retain(|&weight| weight > 0);
        match &self.metrics[column].unit {
            Unit::Count => Some(self.total(column)),
            unit if *unit == Unit::UNSTATED => shown_count(&weights),
            _ => None,
        }
    }
}

fn shown_count(weights: &[u64]) -> Option<f64> {
    let divisor = weights.iter().copied().fold(0, greatest_common_divisor);
    // A few counts can have a small divisor by chance.
    let is_period =
        divisor >= SHORTEST_PERIOD || (weights.len() >= MANY_STACKS && weights.contains(&divisor));
    let period = if is_period { divisor } else { 1 };
    let total: u128 = weights.iter().map(|it| u128::from(it / period)).sum();
    let seen_once = weights.iter().filter(|&&it| it == period).count();
    let is_shown = total <= SMALL_TOTAL || seen_once >= MANY_STACKS.max(weights.len() / 4);
    is_shown.then_some(total as f64)
}

fn greatest_common_divisor(mut one: u64, mut other: u64) -> u64 {
    while other != 0 {
        (one, other) = (other, one % other);
    }
    one
}
