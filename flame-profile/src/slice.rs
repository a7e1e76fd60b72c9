//! A profile's CPU time, slice by slice.

use std::time::Duration;

use crate::thin::Thinning;

/// One of the consecutive stretches of time that a profile sums.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slice {
    /// How long sampling ran in it.
    pub sampled: Duration,
    /// The most CPU time that one of its samples stands for; zero if it has none.
    pub period: Duration,
    /// The most of one call's CPU seconds that `[shortened]` can stand for.
    pub hidden_seconds: f64,
    /// What has been done to its rows, whose variances are in the profile.
    pub thinning: Thinning,
    /// Positions in [`Profile::rows`](crate::Profile::rows), each with the CPU seconds that the row
    /// took in this slice. Rows that repeat add up.
    pub rows: Vec<(u32, f32)>,
}

impl Slice {
    /// Follows the rows into another profile, given the position there of each that it has.
    pub fn move_rows(&mut self, moved: &[Option<u32>]) {
        self.rows.retain_mut(|(row, _)| {
            let position = moved.get(*row as usize).copied().flatten();
            position.inspect(|&position| *row = position).is_some()
        });
    }

    /// Leaves each row once.
    pub fn sum_repeats(&mut self) {
        self.rows.sort_by_key(|&(row, _)| row);
        self.rows.dedup_by(|(row, added), (kept, sum)| {
            *sum += if row == kept { *added } else { 0.0 };
            row == kept
        });
        self.rows.shrink_to_fit();
    }
}
