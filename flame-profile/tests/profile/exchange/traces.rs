//! Chrome's traces, as browsers, compilers and tracers write them.

use serde_json::{Value, json};

use super::{assert_refused, load, load_in_order, timeline};
use crate::fold;

const CHECKOUT: &str = "checkout 2000\ncheckout;price 6000\ncheckout;tax 2000\n";

fn edge(phase: &str, name: &str, time: f64) -> Value {
    json!({"name": name, "ph": phase, "ts": time, "pid": 7, "tid": 7})
}

fn span(name: &str, start: f64, length: f64) -> Value {
    json!({"name": name, "ph": "X", "ts": start, "dur": length, "pid": 7, "tid": "7"})
}

#[test]
fn spans_nest_in_any_order_and_in_an_array_that_is_left_open() {
    let mut events = [
        edge("B", "checkout", 1e15),
        span("price", 1e15 + 1.0, 6.0),
        edge("B", "tax", 1e15 + 7.0),
        json!({"ph": "E", "ts": "1000000000000009", "pid": 7, "tid": 7}),
        edge("E", "checkout", 1e15 + 10.0),
        edge("i", "mark", 1e15 + 3.0),
    ];
    for _ in 0..events.len() {
        events.rotate_left(1);
        let closed = json!(events).to_string();
        let open = closed.trim_end_matches(']');
        for text in [&closed, open, &format!("{open},\n"), &format!("{open},\n]")] {
            let loaded = load(text);
            assert_eq!(
                (&*fold(&loaded.profile), loaded.warnings),
                (CHECKOUT, vec![])
            );
        }
        assert_eq!(
            timeline(&load_in_order(json!({"traceEvents": events}).to_string())),
            [("checkout", 0), ("price", 1), ("tax", 7), ("checkout", 9)]
        );
    }
}

#[test]
fn neighbours_that_overlap_by_rounding_stay_neighbours() {
    let events = [
        span("price", 1.0, 6.5),
        span("tax", 7.0, 2.0),
        span("checkout", 0.0, 10.0),
    ];
    assert_eq!(fold(&load(json!(events).to_string()).profile), CHECKOUT);
}

#[test]
fn threads_are_roots_and_what_lacks_a_partner_or_an_end_is_reported() {
    let events = json!([
        {"name": "thread_name", "ph": "M", "pid": 7, "tid": 7, "args": {"name": "Main"}},
        edge("E", "earlier", 0.0),
        edge("B", "serve", 1.0),
        {"name": "flush", "ph": "X", "ts": 2, "dur": 3, "pid": 7, "tid": 8},
        span("lost", 2.0, 1.0),
    ]);
    let text = format!(r#"{{"traceEvents":{events}"#);
    let loaded = load(&text[..text.len() - 9]);

    assert_eq!(
        fold(&loaded.profile),
        "Main;serve 4000\nthread;flush 3000\n"
    );
    let warnings = format!("{:?}", loaded.warnings);
    assert!(
        warnings.contains("cut short") && warnings.contains("2 of its events"),
        "{warnings}"
    );
    assert_refused(
        json!([edge("i", "mark", 1.0)]).to_string(),
        "no B, E or X events",
    );
}

#[test]
fn chunks_of_an_earlier_recording_are_left_out_and_lost_nodes_are_marked() {
    let event = |name, id, time, data| json!({"name": name, "ph": "P", "id": id, "pid": 1, "ts": time, "args": {"data": data}});
    let node =
        |id, parent, name| json!({"id": id, "parent": parent, "callFrame": {"functionName": name}});
    let nodes = [
        node(1, None, "(root)"),
        node(2, Some(1), "paint"),
        node(4, Some(3), "fill"),
    ];
    for earlier_id in ["0x1", "0x2"] {
        let events = json!([
            event(
                "ProfileChunk",
                earlier_id,
                1,
                json!({"cpuProfile": {"samples": [8]}, "timeDeltas": [5]})
            ),
            event("Profile", "0x2", 2, json!({"startTime": 2})),
            event(
                "ProfileChunk",
                "0x2",
                3,
                json!({"cpuProfile": {"nodes": nodes, "samples": [2, 4], "timeDeltas": [5, 5]}, "timeDeltas": [5, 5]})
            ),
        ]);
        let loaded = load(events.to_string());
        assert_eq!(fold(&loaded.profile), "[truncated];fill 1\npaint 1\n");
        assert!(
            loaded.warnings[0]
                .to_string()
                .starts_with("left out 1 sample")
        );
    }
}
