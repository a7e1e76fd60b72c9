//! A window as backends can use it.

use std::collections::BTreeMap;

use flame_profile::{
    BUILD_DIGEST_BYTES, Frame, FrameKind, NameId, Profile, StackCopies, StackId, TRUNCATED, label,
};
use foldhash::HashMap;

/// The backends' own name for a service is taken, by the systemd service or the process name.
const SERVICE: &str = "flame.service";

/// A copy in which the sampler's [`label::OF_SERVICES`] are gone, but for the name of a service that
/// lasts. The others would make a new series at each start. `own` are the daemon's labels, which stay.
pub fn for_backends(whole: &Profile, own: &BTreeMap<String, String>) -> Profile {
    let mut copy = Profile::new(whole.metrics().into());
    let (mut stacks, mut label_sets) = (StackCopies::new(whole.stack_count()), HashMap::default());
    let frames = Vec::from_iter(whole.frame_table().map(|&frame| {
        // Our digests and fingerprints mean nothing to a backend.
        let is_digest = whole.name(frame.build).len() == 2 * BUILD_DIGEST_BYTES;
        let build = if is_digest {
            NameId::EMPTY
        } else {
            frame.build
        };
        copy.adopt_frame(
            whole,
            &Frame {
                build,
                fingerprint: 0,
                ..frame
            },
        )
    }));
    let is_sampled = |key: &str| label::OF_SERVICES.contains(&key) && !own.contains_key(key);
    for row in whole.rows() {
        let labels = *label_sets.entry(row.labels).or_insert_with(|| {
            let sampled = |key| whole.label(row.labels, key).filter(|_| is_sampled(key));
            let service = sampled(label::SERVICE).filter(|_| sampled(label::BRIEF).is_none());
            let others = whole.labels(row.labels).filter(|(key, _)| !is_sampled(key));
            copy.intern_labels(others.chain(service.map(|it| (SERVICE, it))))
        });
        let mut stack = stacks.copy(whole, row.stack, StackId::EMPTY, |up, it| {
            copy.push(up, frames[it.index()])
        });
        // A backend may drop a sample that has no frames.
        if stack == StackId::EMPTY {
            let marker = Frame::new(copy.intern_name(TRUNCATED), FrameKind::Marker);
            let marker = copy.intern_frame(marker);
            stack = copy.push(stack, marker);
        }
        copy.add(labels, stack, row.values);
    }
    copy
}

#[cfg(test)]
mod tests {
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
