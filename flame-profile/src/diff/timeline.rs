//! A profile's CPU time, slice by slice.

use std::time::Duration;

use foldhash::HashMap;

use super::variation::Point;
use crate::{LabelsId, Metric, Profile, label};

/// One of the consecutive stretches of time that a profile keeps apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The value of [`label::SLICE`] in its rows.
    pub name: String,
    /// How long sampling ran in it.
    pub sampled: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Timeline {
    seconds: Vec<f64>,
    /// For each row of the profile, its slice and its CPU seconds.
    rows: Vec<Option<(usize, f64)>>,
}

impl Timeline {
    pub fn new(profile: &Profile, slices: &[Slice]) -> Self {
        let Some(time) = profile.metric_index(Metric::TIME) else {
            return Self::default();
        };
        let places: HashMap<&str, usize> = slices.iter().map(|it| &*it.name).zip(0..).collect();
        let mut by_labels: HashMap<LabelsId, Option<usize>> = HashMap::default();
        let rows = profile.rows().map(|row| {
            let find = || {
                places
                    .get(profile.label(row.labels, label::SLICE)?)
                    .copied()
            };
            let place = (*by_labels.entry(row.labels).or_insert_with(find))?;
            Some((place, row.values[time] / 1e9))
        });
        Self {
            seconds: slices.iter().map(|it| it.sampled.as_secs_f64()).collect(),
            rows: rows.collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.seconds.len()
    }

    /// The series of each of `count` groups, given the group of each row.
    pub fn series(
        &self,
        count: usize,
        groups: impl Iterator<Item = Option<usize>>,
    ) -> Vec<Vec<Point>> {
        let idle = self.seconds.iter().map(|&seconds| Point {
            cpu_seconds: 0.0,
            seconds,
        });
        let mut series = vec![idle.collect::<Vec<_>>(); count];
        for (row, group) in self.rows.iter().zip(groups) {
            if let (Some((slice, cpu_seconds)), Some(group)) = (*row, group) {
                series[group][slice].cpu_seconds += cpu_seconds;
            }
        }
        series
    }
}
