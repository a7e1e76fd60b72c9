use std::sync::Arc;
use std::time::Instant;

use flame_scope::{Recorder, begin, end, guard, scope};

use crate::lines::{lines, pause, stacks, stacks_of, weight};

struct Parser;

impl Parser {
    fn parse(&self, recorder: &Recorder) {
        scope!(in recorder);
    }
}

#[test]
fn a_scope_has_its_functions_name_or_a_given_one() {
    let recorder = Arc::new(Recorder::new());
    let (id, table) = (7, String::from("users"));
    Parser.parse(&recorder);
    drop(guard!(in recorder, "fixed"));
    drop(guard!(in recorder, "request {id} of {}", table));
    drop(guard!(in recorder, table));
    drop(guard!(in recorder, &table[..4]));
    let expected = [
        "fixed",
        "request 7 of users",
        "scope::timing::Parser::parse",
        "user",
        "users",
    ];
    assert_eq!(stacks(&recorder), expected);
    assert!(recorder.snapshot().losses().is_empty());
}

#[test]
fn a_buffer_that_is_reused_gives_each_of_its_names() {
    let (recorder, mut name) = (Recorder::new(), String::from("aa"));
    drop(guard!(in recorder, name));
    name.make_ascii_uppercase();
    drop(guard!(in recorder, name));
    assert_eq!(stacks(&recorder), ["AA", "aa"]);
}

#[test]
fn any_name_stays_one_frame() {
    let recorder = Recorder::new();
    let thread = std::thread::Builder::new().name("# a;b".into());
    let work = || {
        scope!(in recorder, "[u8; 4]");
        scope!(in recorder, "");
        scope!(in recorder, "two\r\nlines\u{1b}[0m ");
        scope!(in recorder, "é".repeat(1000));
    };
    std::thread::scope(|threads| drop(thread.spawn_scoped(threads, work).unwrap()));
    let written = lines(&recorder.snapshot());
    let expected = r"thread # a:b;[u8: 4];[unnamed];two\r\nlines\u{1b}[0m;";
    assert_eq!(written.len(), 4);
    assert_eq!(written[3].0, format!("{expected}{}", "é".repeat(256)));
}

#[test]
fn self_times_lie_between_the_clock_inside_and_the_clock_outside() {
    let recorder = Recorder::new();
    let timed_pause = |milliseconds| {
        let start = Instant::now();
        pause(milliseconds);
        start.elapsed()
    };
    let (mut in_outer, mut in_inner) = (Vec::new(), Vec::new());
    let start = Instant::now();
    begin!(in recorder, "outer");
    for _ in 0..3 {
        in_outer.push(timed_pause(1));
        scope!(in recorder, "inner");
        in_inner.push(timed_pause(3));
    }
    end!(in recorder);
    let elapsed = start.elapsed().as_micros() as u64;
    pause(5);

    let least = [in_outer, in_inner].map(|it| it.iter().sum::<std::time::Duration>().as_micros());
    let snapshot = recorder.snapshot();
    let [outer, inner] = [";outer", ";outer;inner"].map(|it| weight(&snapshot, it));
    assert!(outer as u128 >= least[0] && inner as u128 >= least[1]);
    assert!(
        outer + inner <= elapsed + 1,
        "{outer} + {inner} > {elapsed}"
    );
}

#[test]
fn the_time_order_has_each_stretch_and_the_same_total() {
    let recorder = Recorder::new();
    for name in ["b", "a"] {
        scope!(in recorder, name);
        pause(1);
        {
            scope!(in recorder, "inner");
            pause(1);
        }
        pause(1);
    }
    let (totals, chart) = (recorder.snapshot(), recorder.snapshot().in_time_order());
    assert_eq!(stacks_of(&totals), ["a", "a;inner", "b", "b;inner"]);
    assert_eq!(
        stacks_of(&chart),
        ["b", "b;inner", "b", "a", "a;inner", "a"]
    );
    assert_eq!(weight(&chart, ""), weight(&totals, ""));
}

#[test]
fn scopes_under_a_microsecond_add_up() {
    let recorder = Recorder::new();
    for _ in 0..10_000 {
        scope!(in recorder, "brief");
    }
    let total = weight(&recorder.snapshot(), "");
    assert!(total > 0);
    assert_eq!(weight(&recorder.snapshot().in_time_order(), ""), total);
}

#[test]
fn recorders_are_apart_even_when_they_move_or_take_anothers_place() {
    let (first, second) = (Recorder::new(), Recorder::new());
    for _ in 0..2 {
        scope!(in first, "a");
        scope!("only in the global one");
        scope!(in second, "b");
        scope!(in first, "c");
    }
    let moved = Box::new(second);
    drop(guard!(in moved, "d"));
    assert_eq!(stacks(&first), ["a", "a;c"]);
    assert_eq!(stacks(&moved), ["b", "d"]);
    assert_eq!(
        stacks_of(&flame_scope::snapshot()),
        ["only in the global one"]
    );
    for name in ["x", "y"] {
        let fresh = Recorder::new();
        drop(guard!(in fresh, name));
        assert_eq!(stacks(&fresh), [name]);
    }
}

#[test]
fn a_dump_that_fails_names_the_file() {
    let error = Recorder::new().snapshot().dump_to("/no/such/x.folded");
    let error = error.unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
    assert!(error.to_string().contains("/no/such/x.folded"), "{error}");
}
