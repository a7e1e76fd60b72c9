//! The Firefox Profiler's JSON: the processed form, which samply also writes, and Gecko's own.
//!
//! Both hold threads whose samples point into tables of stacks, frames and strings. The tables may
//! come in any order, so the numbers that matter are read whole first.

mod frames;
mod libraries;
mod part;
mod samples;
mod table;

use super::json::{has_key, starts_object, without_banner};
use super::{Format, Head};

pub(super) const FORMAT: Format = Format {
    name: "firefox",
    detect,
    read: samples::read,
};

fn detect(head: &Head) -> bool {
    let has = |key| has_key(head.text, key);
    let own_keys = [
        "preprocessedProfileVersion",
        "stackTable",
        "markerSchema",
        "stackwalk",
        "breakpadId",
    ];
    // The old DevTools put any number of markers first.
    let is_recording = ["label", "duration", "markers"].into_iter().all(has);
    starts_object(without_banner(head.text))
        && (own_keys.into_iter().any(has) || is_recording)
        && !has("traceEvents")
}
