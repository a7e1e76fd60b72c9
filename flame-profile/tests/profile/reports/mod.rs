//! The reports of other profilers and debuggers.

mod apple;
mod bcc;
mod dumps;
mod perf_report;
mod robustness;
mod tables;
mod tracers;

use std::fs;
use std::path::{Path, PathBuf};

use flame_profile::View;
use flame_profile::formats::{self, Loaded, ReadOptions};

use crate::fold_with;

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn fixture(name: &str) -> String {
    fs::read_to_string(fixtures().join(name)).unwrap()
}

fn load_with(text: &str, change: impl FnOnce(&mut ReadOptions)) -> Loaded {
    let mut options = ReadOptions::default();
    change(&mut options);
    formats::read(text.as_bytes(), &options).unwrap()
}

fn load(text: &str) -> Loaded {
    load_with(text, |_| {})
}

fn refusal(text: &str) -> String {
    let result = formats::read(text.as_bytes(), &ReadOptions::default());
    result.unwrap_err().to_string()
}

fn viewed(loaded: &Loaded, change: impl FnOnce(&mut View)) -> Vec<String> {
    let mut view = View::default();
    view.metric = loaded.folding_metric;
    change(&mut view);
    let text = fold_with(&loaded.profile, &view);
    text.lines().map(str::to_owned).collect()
}

/// What `collapse` prints.
fn folded(loaded: &Loaded) -> Vec<String> {
    viewed(loaded, |_| {})
}

fn folded_by(loaded: &Loaded, metric: &str) -> Vec<String> {
    viewed(loaded, |view| {
        view.metric = loaded.profile.metric_index(metric).unwrap();
    })
}

fn total(loaded: &Loaded, metric: &str) -> f64 {
    let profile = &loaded.profile;
    profile.total(profile.metric_index(metric).unwrap())
}

fn warnings(loaded: &Loaded) -> String {
    let texts: Vec<_> = loaded.warnings.iter().map(ToString::to_string).collect();
    texts.join("\n")
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
