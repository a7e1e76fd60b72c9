//! Profiles made from folded text, for the tests of several crates.
#![allow(dead_code, reason = "each crate uses some")]

use std::time::Duration;

use flame_profile::{LabelsId, Profile, StackId, View, formats};
use proptest::collection::vec;
use proptest::strategy::Strategy;

pub fn parse(text: &str) -> Profile {
    let mut options = formats::ReadOptions::default();
    options.folded_metric = Some(flame_profile::Metric::samples());
    formats::read(text.as_bytes(), &options).unwrap().profile
}

pub fn fold_with(profile: &Profile, view: &View) -> String {
    let mut text = Vec::new();
    formats::folded::write(profile, view, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

pub fn fold(profile: &Profile) -> String {
    fold_with(profile, &View::default())
}

/// Adds folded stacks as sampling at `hz` would, under `labels`.
pub fn add_samples(profile: &mut Profile, labels: &[(&str, &str)], hz: f64, text: &str) {
    let source = parse(text);
    let labels: LabelsId = profile.intern_labels(labels.iter().copied());
    for row in source.rows() {
        let frames: Vec<_> = source.frames_leaf_first(row.stack).collect();
        let stack = frames
            .into_iter()
            .rev()
            .fold(StackId::EMPTY, |callers, frame| {
                let frame = profile.adopt_frame(&source, source.frame(frame));
                profile.push(callers, frame)
            });
        profile.add(labels, stack, &[row.values[0], row.values[0] * 1e9 / hz]);
    }
}

pub fn sampled(seconds: u64, hz: f64, text: &str) -> Profile {
    let mut profile = Profile::cpu();
    profile.duration = Some(Duration::from_secs(seconds));
    add_samples(&mut profile, &[], hz, text);
    profile
}

pub fn lines() -> impl Strategy<Value = Vec<String>> {
    let name = r"[a-dé解](_\[[kji]\])?";
    let line = (vec(name, 1..6), 1..1000)
        .prop_map(|(names, weight)| format!("{} {weight}\n", names.join(";")));
    vec(line, 1..20)
}
