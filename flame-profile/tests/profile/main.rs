//! The public interface of flame-profile.

mod diff;
mod exchange;
mod folded;
mod perf_script;
mod properties;
mod render;
mod reports;
mod resampled;
mod select;
mod thin;
mod top;
mod viewer;

use std::time::Duration;

use flame_profile::{LabelsId, Profile, StackId, View, formats};

fn parse(text: &str) -> Profile {
    let mut options = formats::ReadOptions::default();
    options.folded_metric = Some(flame_profile::Metric::samples());
    formats::read(text.as_bytes(), &options).unwrap().profile
}

fn fold_with(profile: &Profile, view: &View) -> String {
    let mut text = Vec::new();
    formats::folded::write(profile, view, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn fold(profile: &Profile) -> String {
    fold_with(profile, &View::default())
}

/// Adds folded stacks as sampling at `hz` would, under `labels`.
fn add_samples(profile: &mut Profile, labels: &[(&str, &str)], hz: f64, text: &str) {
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

fn sampled(seconds: u64, hz: f64, text: &str) -> Profile {
    let mut profile = Profile::cpu();
    profile.duration = Some(Duration::from_secs(seconds));
    add_samples(&mut profile, &[], hz, text);
    profile
}
