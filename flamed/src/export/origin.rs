//! Where samples come from, in the few values that a backend can index. A pid, a thread or a
//! session's scope would make a new series every moment.

use std::collections::BTreeMap;

use flame_profile::{LabelsId, Profile, Row, label};
use indexmap::IndexMap;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin<'a> {
    /// The systemd service, else the program.
    pub service: &'a str,
    pub program: &'a str,
    pub container: Option<&'a str>,
    pub pod: Option<&'a str>,
    /// From `--label`.
    pub given: BTreeMap<&'a str, &'a str>,
}

impl<'a> Origin<'a> {
    pub fn of(profile: &'a Profile, labels: LabelsId) -> Self {
        let value = |key| profile.label(labels, key).filter(|it| !it.is_empty());
        // The kernel numbers its threads, as in `kworker/3:1`, and systemd its instances.
        let stem = |name: &'a str, mark| name.split(mark).find(|it| !it.is_empty());
        let program = value(label::COMM).and_then(|it| stem(it, '/'));
        let program = program.unwrap_or("unknown");
        let container = value(label::CONTAINER);
        let unit = value(label::UNIT).filter(|_| container.is_none());
        let service = unit.and_then(|it| stem(it.strip_suffix(".service")?, '@'));
        let is_given =
            |&(key, value): &(&str, &str)| !label::SAMPLED.contains(&key) && !value.is_empty();
        Self {
            service: service.unwrap_or(program),
            program,
            container,
            pod: value(label::POD),
            given: profile.labels(labels).filter(is_given).collect(),
        }
    }
}

/// The positions of the rows that share a key, in order of first appearance.
pub fn group<'a, Key: Eq + std::hash::Hash>(
    profile: &'a Profile,
    rows: &[Row],
    key: impl Fn(Origin<'a>) -> Key,
) -> IndexMap<Key, Vec<usize>> {
    let (mut groups, mut known) = (IndexMap::<_, Vec<_>>::new(), IndexMap::new());
    for (position, row) in rows.iter().enumerate() {
        let group = *known.entry(row.labels).or_insert_with(|| {
            let group = groups.entry(key(Origin::of(profile, row.labels)));
            let index = group.index();
            group.or_default();
            index
        });
        groups[group].push(position);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_has_one_name_for_all_its_instances() {
        let mut profile = Profile::cpu();
        for (comm, unit, container, service) in [
            ("redis-server", "redis.service", "", "redis"),
            ("sshd-session", "ssh@7-10.0.0.1:22.service", "", "ssh"),
            ("bash", "session-41.scope", "", "bash"),
            ("kworker/3:1", "", "", "kworker"),
            ("nginx", "containerd.service", "0a1b", "nginx"),
            ("", "", "", "unknown"),
        ] {
            let labels = [("comm", comm), ("unit", unit), ("container", container)];
            let labels = profile.intern_labels(labels);
            assert_eq!(Origin::of(&profile, labels).service, service);
        }
    }
}
