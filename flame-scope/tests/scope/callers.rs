use std::ffi::{c_int, c_void};
use std::hint::black_box;

use flame_scope::{Callers, Recorder, begin, end, guard, scope};

use crate::lines::stacks;

#[inline(never)]
fn serve(recorder: &Recorder) {
    scope!(in recorder);
    route(recorder);
}

#[inline(never)]
fn route(recorder: &Recorder) {
    (0..black_box(1)).for_each(|_| query(recorder));
    black_box(());
}

#[inline(never)]
fn query(recorder: &Recorder) {
    scope!(in recorder, "sql");
    scope!(in recorder, "rows");
}

/// Each stack from the test's function on. How much of a path a name has depends on the build.
fn record(callers: Callers, work: fn(&Recorder)) -> Vec<Vec<String>> {
    let recorder = Recorder::new();
    recorder.show_callers(callers);
    work(&recorder);
    let short = |frame: &str| frame.rsplit("::").next().unwrap().to_owned();
    let frames = |stack: &String| stack.split(';').map(short).collect();
    stacks(&recorder).iter().map(frames).collect()
}

fn without_closures(stack: &[String]) -> String {
    let frames = stack.iter().filter(|frame| !frame.starts_with('{'));
    Vec::from_iter(frames.map(String::as_str)).join(";")
}

#[test]
fn functions_without_a_scope_appear_once_between_those_with_one() {
    let stacks = record(Callers::default(), serve);
    let above = "functions_without_a_scope_appear_once_between_those_with_one;record";
    let expected = [
        "serve",
        "serve;route;query;sql",
        "serve;route;query;sql;rows",
    ];
    assert_eq!(
        Vec::from_iter(stacks.iter().map(|it| without_closures(it))),
        expected.map(|it| format!("{above};{it}"))
    );
}

#[test]
fn offsets_tell_two_calls_in_one_function_apart() {
    #[inline(never)]
    fn twice(recorder: &Recorder) {
        serve(recorder);
        serve(recorder);
        black_box(());
    }
    assert_eq!(record(Callers::default(), twice).len(), 3);
    let stacks = record(Callers::default().with_offsets(), twice);
    assert_eq!(stacks.len(), 6);
    let offset = |stack: &[String]| {
        let hex = stack.iter().find_map(|it| it.strip_prefix("twice+0x"));
        u64::from_str_radix(hex.unwrap(), 16).unwrap()
    };
    let offsets = [offset(&stacks[0]), offset(&stacks[5])];
    assert!(offsets[0] != offsets[1] && offsets.iter().all(|it| *it < 256));
}

#[test]
fn the_standard_library_and_libc_appear_only_when_asked_for() {
    extern "C" fn compare(recorder: *const c_void, _: *const c_void) -> c_int {
        // SAFETY: `search` passes a recorder as the key.
        query(unsafe { &*recorder.cast() });
        black_box(0)
    }
    #[inline(never)]
    fn search(recorder: &Recorder) {
        let key = std::ptr::from_ref(recorder).cast();
        // SAFETY: the one element is never read.
        black_box(unsafe { libc::bsearch(key, key, 1, 1, Some(compare)) });
    }
    let plain = record(Callers::default(), search)[0].join(";");
    assert!(plain.ends_with(";search;compare;query;sql"), "{plain}");
    assert!(!plain.contains("call_once"), "{plain}");
    let full = record(Callers::default().with_system_libraries(), search)[0].join(";");
    assert!(full.ends_with("bsearch;compare;query;sql"), "{full}");
    assert!(full.contains("call_once"), "{full}");
}

#[test]
fn a_scope_can_outlast_the_function_that_began_it_and_recursion_keeps_its_depth() {
    #[inline(never)]
    fn start(recorder: &Recorder) {
        begin!(in recorder, "phase");
        black_box(());
    }
    #[inline(never)]
    fn descend(recorder: &Recorder, depth: u32) {
        scope!(in recorder);
        if depth > 0 {
            descend(recorder, depth - 1);
        }
    }
    #[inline(never)]
    fn job(recorder: &Recorder) {
        start(recorder);
        descend(recorder, black_box(1));
        end!(in recorder);
    }
    let deepest = record(Callers::default(), job).pop().unwrap().join(";");
    assert!(
        deepest.ends_with(";job;start;phase;descend;descend"),
        "{deepest}"
    );
}

#[test]
fn callers_can_be_turned_on_after_the_first_scope() {
    let recorder = Recorder::new();
    for _ in 0..2 {
        drop(guard!(in recorder, "step"));
        recorder.show_callers(Callers::default());
    }
    let stacks = stacks(&recorder);
    assert_eq!(stacks.len(), 2);
    assert!(stacks[0].ends_with("the_first_scope;step") && stacks[1] == "step");
}
