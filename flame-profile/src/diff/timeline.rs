//! A profile's CPU time, slice by slice.

use std::time::Duration;

use super::variation::Point;

/// One of the consecutive stretches of time that a profile sums.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slice {
    /// How long sampling ran in it.
    pub sampled: Duration,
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
}

/// The CPU seconds of some groups of rows in each slice.
pub(crate) struct Series<'a> {
    slices: &'a [Slice],
    /// Group after group.
    cpu_seconds: Vec<f32>,
}

impl<'a> Series<'a> {
    /// Of `count` groups, given the group of each row.
    pub fn new(slices: &'a [Slice], count: usize, groups: &[Option<usize>]) -> Self {
        let mut cpu_seconds = vec![0.0; count * slices.len()];
        for (place, slice) in slices.iter().enumerate().filter(|_| count > 0) {
            for &(row, seconds) in &slice.rows {
                if let Some(Some(group)) = groups.get(row as usize) {
                    cpu_seconds[group * slices.len() + place] += seconds;
                }
            }
        }
        Self {
            slices,
            cpu_seconds,
        }
    }

    /// Adds all of group `part` to group `whole`.
    pub fn include(&mut self, whole: usize, part: usize) {
        let length = self.slices.len();
        for place in 0..length {
            self.cpu_seconds[whole * length + place] += self.cpu_seconds[part * length + place];
        }
    }

    pub fn of(&self, group: usize) -> Vec<Point> {
        let own = &self.cpu_seconds[group * self.slices.len()..];
        let point = |(slice, &cpu_seconds): (&Slice, &f32)| Point {
            cpu_seconds: cpu_seconds.into(),
            seconds: slice.sampled.as_secs_f64(),
        };
        self.slices.iter().zip(own).map(point).collect()
    }
}
