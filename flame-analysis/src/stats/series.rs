//! The CPU time of groups of rows, slice by slice.

use flame_profile::Slice;

use super::variation::Point;

/// The CPU seconds of some groups of rows in each slice.
pub(crate) struct Series {
    /// Each slice with no CPU time.
    idle: Vec<Point>,
    /// Group after group.
    cpu_seconds: Vec<f32>,
}

impl Series {
    /// Of `count` groups, given the group of each row.
    pub fn new(slices: &[Slice], count: usize, groups: &[Option<usize>]) -> Self {
        let mut cpu_seconds = vec![0.0; count * slices.len()];
        for (place, slice) in slices.iter().enumerate().filter(|_| count > 0) {
            for &(row, seconds) in &slice.rows {
                if let Some(Some(group)) = groups.get(row as usize) {
                    cpu_seconds[group * slices.len() + place] += seconds;
                }
            }
        }
        Self {
            idle: idle_points(slices),
            cpu_seconds,
        }
    }

    /// Adds all of group `part` to group `whole`.
    pub fn include(&mut self, whole: usize, part: usize) {
        let length = self.idle.len();
        for place in 0..length {
            self.cpu_seconds[whole * length + place] += self.cpu_seconds[part * length + place];
        }
    }

    pub fn of(&self, group: usize) -> Vec<Point> {
        let own = &self.cpu_seconds[group * self.idle.len()..];
        let point = |(&idle, &cpu_seconds): (&Point, &f32)| Point {
            cpu_seconds: cpu_seconds.into(),
            ..idle
        };
        self.idle.iter().zip(own).map(point).collect()
    }
}

/// A slice without samples does not show its frequency, and is taken to have the lowest.
pub(crate) fn idle_points(slices: &[Slice]) -> Vec<Point> {
    let longest = slices
        .iter()
        .map(|slice| slice.period)
        .max()
        .unwrap_or_default();
    let point = |slice: &Slice| {
        let period = if slice.period.is_zero() {
            longest
        } else {
            slice.period
        };
        let seconds = slice.sampled.as_secs_f64();
        Point {
            cpu_seconds: 0.0,
            seconds,
            seconds_per_hz: seconds * period.as_secs_f64(),
        }
    };
    slices.iter().map(point).collect()
}
