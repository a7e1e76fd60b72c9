//! When services were restarted or got a new build, from the labels of their samples.

use std::collections::{BTreeMap, HashSet};

use flame_profile::{Profile, Slice, label, printable};
use jiff::Timestamp;
use serde::Serialize;

use crate::source::OomKills;
use crate::time::Range;

/// What another service starts more often than this is a job that recurs.
const MOST_STARTS_OF_A_CHILD: usize = 4;

#[derive(Debug, PartialEq, Serialize)]
pub struct Mark {
    at: String,
    service: String,
    /// As the page shows it.
    what: &'static str,
}

/// Some processes of a service: their start where it is known, and their build.
type Run<'a> = (Option<Timestamp>, Option<&'a str>);

#[derive(Default)]
struct Service<'a> {
    /// The first and the last slice with samples of each.
    runs: BTreeMap<Run<'a>, [usize; 2]>,
    has_starter: bool,
}

impl Mark {
    fn new(at: Timestamp, service: &str, what: &'static str) -> Self {
        Self {
            at: at.to_string(),
            service: printable(service).into(),
            what,
        }
    }
}

pub fn of_kills(kills: &OomKills) -> Mark {
    let Range { start, end } = kills.range;
    Mark::new(
        start + end.duration_since(start) / 2,
        &kills.service,
        "OOM kill",
    )
}

/// `ranges` are those of `slices`.
pub fn of_deploys(profile: &Profile, slices: &[Slice], ranges: &[Range]) -> Vec<Mark> {
    let label_sets = Vec::from_iter(profile.rows().map(|row| row.labels));
    let mut services: BTreeMap<&str, Service> = BTreeMap::new();
    for (place, slice) in slices.iter().enumerate() {
        let present = slice.rows.iter().map(|&(row, _)| label_sets[row as usize]);
        for labels in HashSet::<_>::from_iter(present) {
            let value = |key| profile.label(labels, key);
            let (Some(name), None) = (value(label::SERVICE), value(label::BRIEF)) else {
                continue;
            };
            let started =
                value(label::STARTED).and_then(|it| Timestamp::from_second(it.parse().ok()?).ok());
            let service = services.entry(name).or_default();
            service.has_starter |= value(label::STARTER).is_some();
            service
                .runs
                .entry((started, value(label::BUILD)))
                .or_insert([place; 2])[1] = place;
        }
    }
    let mut marks = Vec::new();
    for (name, service) in services {
        let recurs = service.has_starter && service.runs.len() > MOST_STARTS_OF_A_CHILD;
        let mut runs = Vec::from_iter(service.runs);
        runs.sort_by_key(|&((started, _), [first, _])| started.unwrap_or(ranges[first].start));
        let (mut builds, mut ends) = (HashSet::new(), Vec::new());
        let mut latest_build = None;
        for ((started, build), [first, last]) in runs {
            let at = started.unwrap_or(ranges[first].start);
            // One that goes on beside the new one is another instance, and was not replaced.
            let replaced = ends.iter().position(|&end| end <= first + 1 && end < last);
            let is_other_build = build.is_some() && latest_build.is_some() && build != latest_build;
            let what = match (
                is_other_build && (replaced.is_some() || !builds.contains(&build)),
                replaced,
            ) {
                (true, _) => Some("new build"),
                (false, Some(_)) if started.is_some() && !recurs => Some("restart"),
                _ => None,
            };
            marks.extend(
                what.filter(|_| at > ranges[0].start)
                    .map(|what| Mark::new(at, name, what)),
            );
            replaced.map(|it| ends.swap_remove(it));
            ends.push(last);
            builds.insert(build);
            latest_build = build.or(latest_build);
        }
    }
    marks
}

#[cfg(test)]
mod tests {
    use flame_profile::StackId;

    use super::*;

    /// Its start in slices of 100 s, its last slice, its build and its further labels.
    type Planned<'a> = (usize, usize, &'a str, &'a [(&'a str, &'a str)]);

    fn marks(runs: &[Planned<'_>]) -> Vec<(String, &'static str)> {
        let (mut profile, mut slices) = (Profile::cpu(), vec![Slice::default(); 20]);
        for (row, &(first, last, build, others)) in runs.iter().enumerate() {
            let started = (100 * first).to_string();
            let labels = [("service", "shop"), ("started", &started), ("build", build)];
            let labels = profile.intern_labels(labels.iter().chain(others).copied());
            profile.add(labels, StackId::EMPTY, &[1.0, 1.0]);
            slices[first..=last]
                .iter_mut()
                .for_each(|it| it.rows.push((row as u32, 1.0)));
        }
        let at = |slice: i64| Timestamp::from_second(100 * slice).unwrap();
        let ranges = Vec::from_iter((0..20).map(|it| Range {
            start: at(it),
            end: at(it + 1),
        }));
        let found = of_deploys(&profile, &slices, &ranges).into_iter();
        found.map(|it| (it.at[14..19].into(), it.what)).collect()
    }

    #[test]
    fn a_restart_is_told_from_a_new_build_and_from_a_rollback() {
        let found = marks(&[
            (0, 3, "a", &[]),
            (3, 6, "a", &[]),
            (6, 11, "b", &[]),
            (12, 19, "a", &[]),
        ]);
        let expected = [
            ("05:00", "restart"),
            ("10:00", "new build"),
            ("20:00", "new build"),
        ];
        assert_eq!(found, expected.map(|(at, what)| (at.into(), what)));
    }

    #[test]
    fn a_second_instance_and_a_job_that_recurs_are_no_restarts() {
        assert_eq!(
            marks(&[(0, 19, "a", &[]), (5, 19, "a", &[]), (7, 8, "a", &[])]),
            []
        );
        let jobs = [1, 4, 7, 10, 13].map(|it| (it, it + 1, "a", &[("starter", "cron")][..]));
        assert_eq!(marks(&jobs), []);
    }
}
