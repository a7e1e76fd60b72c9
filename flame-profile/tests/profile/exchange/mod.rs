//! The formats that other profilers' viewers read too.

mod cpuprofile;
mod firefox;
mod jfr;
mod pprof;
mod round_trips;
mod speedscope;
mod traces;

use flame_profile::formats::{self, Loaded, ReadOptions};
use flame_profile::{Profile, View};

use crate::fold_with;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(crate::reports::fixtures().join(name)).unwrap()
}

fn load(bytes: impl AsRef<[u8]>) -> Loaded {
    formats::read(bytes.as_ref(), &ReadOptions::default()).unwrap()
}

fn load_in_order(bytes: impl AsRef<[u8]>) -> Profile {
    let mut options = ReadOptions::default();
    options.keep_order = true;
    formats::read(bytes.as_ref(), &options).unwrap().profile
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, words: &str) {
    let error = formats::read(bytes.as_ref(), &ReadOptions::default()).unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
}

fn view_of(profile: &Profile, metric: &str) -> View {
    let mut view = View::default();
    view.metric = profile.metric_index(metric).unwrap();
    view
}

fn fold_by(profile: &Profile, metric: &str) -> String {
    fold_with(profile, &view_of(profile, metric))
}

fn columns(profile: &Profile) -> Vec<&str> {
    profile.metrics().iter().map(|it| &*it.name).collect()
}

/// Each step as its innermost function and its time in microseconds.
fn timeline(profile: &Profile) -> Vec<(&str, u128)> {
    let leaf = |stack| profile.name(profile.frame(profile.pop(stack).unwrap().1).function);
    let steps = profile.steps();
    steps
        .map(|step| (leaf(step.row.stack), step.at.unwrap().as_micros()))
        .collect()
}
