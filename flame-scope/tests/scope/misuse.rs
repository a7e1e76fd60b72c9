use std::cell::RefCell;
use std::panic::{catch_unwind, resume_unwind};

use flame_scope::{Guard, Recorder, begin, end, guard, scope};

use crate::lines::{pause, stacks, weight};

fn mismatches(recorder: &Recorder) -> u64 {
    recorder.snapshot().losses().mismatches
}

#[test]
fn a_stray_end_is_counted_and_never_ends_a_guards_scope() {
    let recorder = Recorder::new();
    end!(in recorder);
    {
        scope!(in recorder, "guarded");
        end!(in recorder);
        scope!(in recorder, "inside");
    }
    assert_eq!(stacks(&recorder), ["guarded", "guarded;inside"]);
    let losses = recorder.snapshot().losses();
    assert_eq!(losses.to_string(), "mismatched ends: 2");
}

#[test]
fn a_guard_dropped_out_of_order_ends_what_is_inside_it_once() {
    let recorder = Recorder::new();
    let outer = guard!(in recorder, "outer");
    let inner = guard!(in recorder, "inner");
    drop(outer);
    scope!(in recorder, "outer");
    scope!(in recorder, "inner");
    drop(inner);
    scope!(in recorder, "last");
    let expected = ["outer", "outer;inner", "outer;inner;last"];
    assert_eq!(stacks(&recorder), expected);
    assert_eq!(mismatches(&recorder), 1);
}

#[test]
fn a_forgotten_guard_ends_with_its_outer_scope() {
    let recorder = Recorder::new();
    {
        scope!(in recorder, "outer");
        std::mem::forget(guard!(in recorder, "forgotten"));
    }
    let before = weight(&recorder.snapshot(), "");
    pause(2);
    assert_eq!(weight(&recorder.snapshot(), ""), before);
    scope!(in recorder, "next");
    assert_eq!(stacks(&recorder), ["next", "outer", "outer;forgotten"]);
    assert_eq!(mismatches(&recorder), 1);
}

#[test]
fn a_panic_ends_the_scopes_that_it_leaves() {
    let recorder = Recorder::new();
    scope!(in recorder, "main");
    let outcome = catch_unwind(|| {
        scope!(in recorder, "task");
        begin!(in recorder, "step");
        resume_unwind(Box::new(()));
    });
    assert!(outcome.is_err());
    scope!(in recorder, "next");
    let expected = ["main", "main;next", "main;task", "main;task;step"];
    assert_eq!(stacks(&recorder), expected);
    assert_eq!(mismatches(&recorder), 1);
}

#[test]
fn a_name_may_use_scopes_while_it_is_formatted() {
    let recorder = Recorder::new();
    let name = std::fmt::from_fn(|formatter| {
        scope!(in recorder, "formatting");
        formatter.write_str("formatted")
    });
    drop(guard!(in recorder, "{name}"));
    assert_eq!(stacks(&recorder), ["formatted", "formatting"]);
}

#[test]
fn scopes_in_a_threads_last_destructors_are_counted() {
    static RECORDER: Recorder = Recorder::new();
    struct Late(Option<Guard<'static>>);
    impl Drop for Late {
        fn drop(&mut self) {
            scope!(in RECORDER, "too late");
            end!(in RECORDER);
        }
    }
    thread_local!(static LATE: RefCell<Late> = const { RefCell::new(Late(None)) });

    // Destructors run in the reverse order of first use.
    let work = || LATE.with_borrow_mut(|late| late.0 = Some(guard!(in RECORDER, "held")));
    std::thread::spawn(work).join().unwrap();
    assert_eq!(stacks(&RECORDER), ["held"]);
    let losses = RECORDER.snapshot().losses();
    assert_eq!((losses.mismatches, losses.unrecorded_scopes), (1, 1));
}

#[test]
fn any_order_of_calls_gives_the_stacks_of_a_plain_model() {
    for seed in 1..=50_u64 {
        let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut random = |below: usize| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (state >> 33) as usize % below
        };
        let recorder = Recorder::new();
        let mut guards = Vec::new();
        let mut open: Vec<(&str, Option<usize>)> = Vec::new();
        let (mut expected, mut expected_mismatches) = (std::collections::BTreeSet::new(), 0);
        for id in 0..300 {
            match random(6) {
                0 => {
                    guards.push((id, guard!(in recorder, "a")));
                    open.push(("a", Some(id)));
                }
                1 => {
                    guards.push((id, guard!(in recorder, "b")));
                    open.push(("b", Some(id)));
                }
                2 => {
                    begin!(in recorder, "a");
                    open.push(("a", None));
                }
                3 => {
                    end!(in recorder);
                    let ended = open.pop_if(|it| it.1.is_none());
                    expected_mismatches += usize::from(ended.is_none());
                }
                _ if guards.is_empty() => {}
                _ => {
                    let (id, _) = guards.swap_remove(random(guards.len()));
                    if let Some(depth) = open.iter().position(|it| it.1 == Some(id)) {
                        expected_mismatches += open.drain(depth..).count() - 1;
                    }
                }
            }
            expected.insert(Vec::from_iter(open.iter().map(|it| it.0)).join(";"));
        }
        expected.remove("");
        assert_eq!(stacks(&recorder), Vec::from_iter(expected), "seed {seed}");
        assert_eq!(mismatches(&recorder), expected_mismatches as u64);
    }
}
