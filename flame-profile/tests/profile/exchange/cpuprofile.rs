use serde_json::{Value, json};

use super::{assert_refused, columns, fold_by, load, load_in_order, timeline};
use crate::fold;

fn node(id: u32, name: &str, children: &[u32]) -> Value {
    let url = if name == "(root)" {
        ""
    } else {
        "https://shop.example/js/app.js?v=3"
    };
    json!({"id": id, "children": children, "callFrame": {"functionName": name, "url": url, "lineNumber": 11}})
}

fn file(nodes: &[Value], samples: &[u32], deltas: &[i32]) -> String {
    json!({"nodes": nodes, "samples": samples, "timeDeltas": deltas, "startTime": 1000, "endTime": 2000}).to_string()
}

fn tree() -> [Value; 3] {
    [
        node(1, "(root)", &[2]),
        node(2, "", &[3]),
        node(3, "parse", &[]),
    ]
}

#[test]
fn a_sample_lasts_until_the_next_in_time() {
    let text = file(&tree(), &[2, 2, 3], &[100, 400, -300]);
    let profile = load(&text).profile;

    assert_eq!(
        fold(&profile),
        "(anonymous:12) (app.js) 2\n(anonymous:12) (app.js);parse (app.js) 1\n"
    );
    assert_eq!(profile.total(1), 600_000.0);
    assert!(fold_by(&profile, "time").ends_with("parse (app.js) 300000\n"));
    assert_eq!(profile.duration.unwrap().as_micros(), 1000);
    assert_eq!(
        timeline(&load_in_order(&text)),
        [
            ("(anonymous:12)", 100),
            ("parse", 200),
            ("(anonymous:12)", 500)
        ]
    );
}

#[test]
fn the_inspectors_answer_reads_as_the_profile_in_it() {
    let text = file(&tree(), &[3], &[1]);
    let answer = format!(r#"{{"id":4,"result":{{"profile":{text}}}}}"#);
    assert_eq!(fold(&load(answer).profile), fold(&load(text).profile));
}

#[test]
fn the_old_format_nests_to_any_depth_and_may_have_only_hit_counts() {
    let depth = 50_000;
    let text = format!(
        r#"{{"head":{}{{"functionName":"leaf","hitCount":4}}{},"startTime":7,"endTime":9}}"#,
        r#"{"functionName":"f","children":["#.repeat(depth),
        "]}".repeat(depth)
    );
    let profile = load(text).profile;

    assert_eq!(fold(&profile), format!("{}leaf 4\n", "f;".repeat(depth)));
    assert_eq!(
        (profile.total(1), profile.duration.unwrap().as_secs()),
        (2e9, 2)
    );
}

#[test]
fn a_heap_profile_weighs_bytes() {
    let leaf =
        json!({"callFrame": {"functionName": "grow"}, "selfSize": 96, "id": 2, "children": []});
    let head = json!({"callFrame": {"functionName": "(root)"}, "selfSize": 0, "id": 1, "children": [leaf]});
    let profile =
        load(json!({"head": head, "samples": [{"size": 96, "nodeId": 2}]}).to_string()).profile;

    assert_eq!(
        (columns(&profile), &*fold(&profile)),
        (vec!["bytes"], "grow 96\n")
    );
}

#[test]
fn a_trace_joins_the_chunks_of_each_thread_even_if_it_was_never_closed() {
    let event = |name, id, tid, ts, data| json!({"name": name, "ph": "P", "id": id, "pid": 1, "tid": tid, "ts": ts, "args": {"data": data}});
    let nodes = json!([
        {"id": 1, "callFrame": {"functionName": "(root)"}},
        {"id": 2, "parent": 1, "callFrame": {"functionName": "paint"}},
    ]);
    let first = json!({"cpuProfile": {"nodes": nodes, "samples": [2]}, "timeDeltas": [5]});
    let events = json!([
        {"name": "thread_name", "ph": "M", "pid": 1, "tid": 10, "args": {"name": "Main"}},
        {"name": "Layout", "ph": "X", "args": {"data": "other"}},
        event("Profile", "0x1", 10, 0, json!({"startTime": 100})),
        event("Profile", "0x2", 11, 0, json!({"startTime": 100})),
        event("ProfileChunk", "0x1", 99, 2, json!({"cpuProfile": {"samples": [2]}, "timeDeltas": [7]})),
        event("ProfileChunk", "0x1", 99, 1, first.clone()),
        event("ProfileChunk", "0x2", 99, 1, first),
    ]);
    let open = format!("{},", events.to_string().strip_suffix(']').unwrap());

    for text in [json!({"traceEvents": events}).to_string(), open] {
        assert_eq!(fold(&load(&text).profile), "Main;paint 2\nthread;paint 1\n");
        assert_eq!(
            timeline(&load_in_order(&text)),
            [("paint", 5), ("paint", 12), ("paint", 5)]
        );
    }
    assert_refused(r#"{"traceEvents":[{"ph":"X"}]}"#, "no JavaScript samples");
}

#[test]
fn a_broken_tree_is_refused_with_its_cause() {
    for (nodes, cause) in [
        (
            vec![node(1, "a", &[2]), node(2, "b", &[1])],
            "among its own callers",
        ),
        (vec![node(1, "a", &[1])], "among its own callers"),
        (vec![node(1, "a", &[5])], "node 5 is missing"),
        (vec![node(2, "a", &[])], "node 1 is missing"),
        (
            vec![node(1, "a", &[]), node(1, "b", &[])],
            "two nodes have the id 1",
        ),
        (
            vec![node(1, "a", &[]), node(2, "b", &[1]), node(3, "c", &[1])],
            "two callers",
        ),
    ] {
        assert_refused(file(&nodes, &[1], &[1]), cause);
    }
    assert_refused(file(&tree(), &[2, 3], &[1]), "2 samples have 1 times");
}
