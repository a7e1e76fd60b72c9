use std::time::Duration;

use flame_profile::{LabelsId, Profile, formats};
use serde_json::{Value, json};

use super::{assert_refused, columns, fold_by, load, load_in_order, timeline, view_of};
use crate::{fold, parse};

fn file(profiles: &[Value]) -> String {
    let frames =
        json!([{"name": "main", "file": "a.py", "line": 3}, {"name": "parse"}, {"name": "é;"}]);
    json!({"profiles": profiles, "shared": {"frames": frames}}).to_string()
}

fn sampled(name: &str, unit: &str, samples: Value, weights: Value) -> Value {
    json!({"type": "sampled", "name": name, "unit": unit, "startValue": 0, "samples": samples, "weights": weights})
}

fn evented(events: &[(&str, u32, f64)]) -> Value {
    let events = events
        .iter()
        .map(|(kind, frame, at)| json!({"type": kind, "frame": frame, "at": at}));
    json!({"type": "evented", "unit": "milliseconds", "startValue": 10, "events": Vec::from_iter(events)})
}

#[test]
fn events_give_self_time_in_order() {
    let text = file(&[evented(&[
        ("O", 0, 10.0),
        ("O", 1, 11.0),
        ("C", 1, 13.5),
        ("C", 0, 14.0),
    ])]);
    let loaded = load(&text);

    assert_eq!(
        fold_by(&loaded.profile, "time"),
        "main 1500000\nmain;parse 2500000\n"
    );
    assert_eq!(
        columns(&loaded.profile)[loaded.folding_metric],
        "milliseconds"
    );
    assert_eq!(
        fold_by(&loaded.profile, "milliseconds"),
        "main 1.5\nmain;parse 2.5\n"
    );
    assert_eq!(
        timeline(&load_in_order(&text)),
        [("main", 0), ("parse", 1000), ("main", 3500)]
    );
}

#[test]
fn files_that_are_looser_than_the_schema_are_read() {
    // .NET's tools have quoted the start, and opened a frame before closing the one that it follows.
    let mut dotnet = evented(&[
        ("O", 0, 10.0),
        ("O", 1, 10.0),
        ("O", 2, 11.0),
        ("C", 1, 11.0),
        ("C", 0, 14.0),
        ("C", 2, 14.0),
    ]);
    dotnet["startValue"] = "10".into();
    assert_eq!(
        fold_by(&load(file(&[dotnet])).profile, "milliseconds"),
        "main;parse 1\nmain;é: 3\n"
    );

    let text = r#"{"profiles": [{"name": 7, "unit": null, "startValue": null, "samples": [[0.0], ["0"],]}],
                   "shared": {"frames": [{"name": "main", "file": null, "line": "3"},]}}"#;
    assert_eq!(fold(&load(text).profile), "main 2\n");
}

#[test]
fn several_profiles_get_roots_and_a_column_for_each_kind_of_unit() {
    let loaded = load(file(&[
        sampled("one", "seconds", json!([[0]]), json!([2])),
        sampled("two", "milliseconds", json!([[0, 1]]), json!([500])),
        sampled("heap", "bytes", json!([[1]]), json!([64])),
    ]));

    assert_eq!(
        fold_by(&loaded.profile, "seconds"),
        "one;main 2\ntwo;main;parse 0.5\n"
    );
    assert_eq!(fold_by(&loaded.profile, "bytes"), "heap;parse 64\n");
    assert!(loaded.warnings[0].to_string().contains("--metric bytes"));
}

#[test]
fn the_default_column_is_one_with_weight() {
    let loaded = load(file(&[
        sampled("heap", "bytes", json!([[1]]), json!([0])),
        sampled("cpu", "nanoseconds", json!([[0]]), json!([5])),
    ]));
    assert_eq!(
        (columns(&loaded.profile), loaded.folding_metric),
        (vec!["time", "bytes"], 0)
    );
    assert!(
        loaded.warnings[1]
            .to_string()
            .starts_with("`bytes` is 0 throughout")
    );
}

#[test]
fn a_file_reads_alike_with_a_byte_order_mark_and_in_utf_16() {
    let text = format!(
        "\u{feff}\r\n{}\r\n",
        file(&[sampled("", "none", json!([[2]]), json!([3]))])
    );
    let wide = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.into_bytes(), wide] {
        assert_eq!(fold(&load(bytes).profile), "é:; 3\n");
    }
}

#[test]
fn a_broken_structure_is_refused_with_its_cause() {
    for (profile, cause) in [
        (evented(&[("O", 0, 1.0)]), "frame 0 is never closed"),
        (
            evented(&[("O", 0, 1.0), ("C", 1, 2.0)]),
            "not the innermost",
        ),
        (evented(&[("O", 0, 2.0), ("C", 0, 1.0)]), "earlier than"),
        (
            sampled("", "none", json!([[7]]), json!([1])),
            "frame 7 is missing",
        ),
        (
            sampled("", "none", json!([[0]]), json!([])),
            "1 samples have 0 weights",
        ),
        (sampled("", "none", json!([[0]]), json!([-1])), "negative"),
        (
            sampled("", "none", json!([[0]]), json!([1e300])),
            "too large",
        ),
        (sampled("", "none", json!([]), json!([])), "no stacks"),
    ] {
        assert_refused(file(&[profile]), cause);
    }
    let whole = file(&[sampled("", "none", json!([[0]]), json!([1]))]);
    assert_refused(&whole[..whole.len() - 9], "ends too early");
    assert_refused(whole.repeat(2), "more text follows");
}

#[test]
fn each_threads_samples_are_written_in_time_order() {
    let names = parse("a 1\nb 1\nc 1");
    let mut profile = Profile::cpu();
    profile.keep_order();
    let other = profile.intern_labels([("thread", "other")]);
    let stacks = Vec::from_iter(names.rows().map(|row| {
        let frame = profile.adopt_frame(&names, names.frame(names.pop(row.stack).unwrap().1));
        profile.push(flame_profile::StackId::EMPTY, frame)
    }));
    for (at, labels, stack) in [
        (3, LabelsId::EMPTY, 0),
        (2, other, 2),
        (1, LabelsId::EMPTY, 1),
        (0, LabelsId::EMPTY, 0),
    ] {
        profile.add_at(
            Some(Duration::from_secs(at)),
            labels,
            stacks[stack],
            &[1.0, 1000.0],
        );
    }
    let mut bytes = Vec::new();
    formats::speedscope::write(&profile, &view_of(&profile, "time"), &mut bytes).unwrap();

    assert_eq!(
        timeline(&load_in_order(bytes)),
        [("a", 0), ("b", 1), ("a", 2), ("c", 3)]
    );
}
