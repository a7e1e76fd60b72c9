//! The labels of services, as far as a backend can index them.

use std::collections::BTreeMap;

use flame_profile::{Profile, label};
use foldhash::HashMap;

/// The backends' own name for a service is taken, by the systemd service or the process name.
const SERVICE: &str = "flame.service";

/// A copy in which the sampler's [`label::OF_SERVICES`] are gone, but for the name of a service that
/// lasts. The others would make a new series at each start. `own` are the daemon's labels, which stay.
pub fn for_backends(whole: &Profile, own: &BTreeMap<String, String>) -> Profile {
    let mut copy = Profile::new(whole.metrics().into());
    let (stacks, mut label_sets) = (copy.adopt_stacks(whole), HashMap::default());
    let is_sampled = |key: &str| label::OF_SERVICES.contains(&key) && !own.contains_key(key);
    for row in whole.rows() {
        let labels = *label_sets.entry(row.labels).or_insert_with(|| {
            let sampled = |key| whole.label(row.labels, key).filter(|_| is_sampled(key));
            let service = sampled(label::SERVICE).filter(|_| sampled(label::BRIEF).is_none());
            let others = whole.labels(row.labels).filter(|(key, _)| !is_sampled(key));
            copy.intern_labels(others.chain(service.map(|it| (SERVICE, it))))
        });
        copy.add(labels, stacks[row.stack.index()], row.values);
    }
    copy
}

#[cfg(test)]
mod tests {
    use flame_profile::StackId;

    use super::*;

    #[test]
    fn only_a_lasting_service_and_the_daemons_own_labels_are_left() {
        let mut whole = Profile::cpu();
        for labels in [
            [("service", "shop"), ("started", "17"), ("build", "v2")],
            [("service", "shop"), ("started", "99"), ("build", "v2")],
            [
                ("service", "sh tmp.Xk3"),
                ("brief", "true"),
                ("starter", "cron"),
            ],
        ] {
            let labels = whole.intern_labels(labels);
            whole.add(labels, StackId::EMPTY, &[1.0, 5.0]);
        }

        let sent = for_backends(&whole, &BTreeMap::from([("build".into(), "v2".into())]));

        let rows = sent
            .rows()
            .map(|it| (BTreeMap::from_iter(sent.labels(it.labels)), it.values[0]));
        let shop = BTreeMap::from([("build", "v2"), (SERVICE, "shop")]);
        assert_eq!(Vec::from_iter(rows), [(shop, 2.0), (BTreeMap::new(), 1.0)]);
    }
}
