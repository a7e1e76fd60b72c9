//! Each workload at ten times its usual size.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::Duration;

use flame_testkit::stress::{Case, Rig};
use serde_json::Value;

use crate::history::{Stacks, count, is_whole_and_known};
use crate::{programs, turn};

const MAX_DROPPED_PERCENT: f64 = 5.0;

fn rig(case: Case) -> Rig {
    let hz = format!("--hz={}", case.hz());
    let rig = Rig::start(programs(), &[&hz, "--window=2s"]).unwrap();
    case.build(&rig).unwrap();
    rig
}

/// Runs a case, checks what holds for all of them, and returns the history.
fn ten_times(case: Case, flags: &[&str]) -> (Stacks, Value) {
    let rig = rig(case);
    let before = rig.footprint().unwrap();

    case.run(&rig, 10 * case.usual_size()).unwrap();

    let (stacks, status) = Stacks::of_whole_history(&rig, flags);
    assert_whole_unless_dropped(&stacks, &status, MAX_DROPPED_PERCENT);
    let has_let_go = (0..60).any(|_| {
        sleep(Duration::from_secs(1));
        rig.footprint().unwrap().descriptors <= before.descriptors + 16
    });
    assert!(has_let_go, "{before:?}, then {:?}", rig.footprint());
    (stacks, status)
}

/// How many stacks are dropped depends on how much CPU time the daemon gets.
#[track_caller]
fn assert_whole_unless_dropped(stacks: &Stacks, status: &Value, most_percent: f64) {
    let percent = |name| 100.0 * count(status, name) as f64 / stacks.total() as f64;
    let (dropped, lost) = (percent("/stacks_dropped"), percent("/lost_samples"));
    assert!(
        dropped + lost <= most_percent,
        "{dropped:.1}% dropped, {lost:.1}% lost"
    );
    stacks.assert_share(98.0 - dropped, "are whole and known", is_whole_and_known);
}

/// The workload spends `seconds` of CPU time in its `work`, and a little more.
#[track_caller]
fn assert_work_was_seen(stacks: &Stacks, case: Case, seconds: f64) {
    let seen = stacks.samples(|stack| stack.contains(";work")) as f64;
    let expected = seconds * f64::from(case.hz());
    assert!(seen > 0.75 * expected, "{seen} of {expected} samples");
}

fn distinct_roots(stacks: &Stacks) -> usize {
    let roots = stacks.0.iter().map(|(stack, _)| stack.split(';').next());
    roots.collect::<HashSet<_>>().len()
}

#[test]
#[ignore = "slow"]
fn five_thousand_processes_keep_their_own_pids() {
    let Some(_live) = turn(&[]) else { return };
    let (stacks, _) = ten_times(Case::Processes, &["--group-by=pid"]);
    assert_work_was_seen(&stacks, Case::Processes, 2.5);
    assert!(distinct_roots(&stacks) > 2000);
}

#[test]
#[ignore = "slow"]
fn ten_thousand_threads_keep_their_own_names() {
    let Some(_live) = turn(&[]) else { return };
    let (stacks, _) = ten_times(Case::Threads, &["--group-by=thread"]);
    assert_work_was_seen(&stacks, Case::Threads, 4.0);
    let is_unlabelled = |stack: &str| stack.contains(";work") && !stack.contains("thread-");
    assert_eq!(stacks.samples(is_unlabelled), 0);
}

#[test]
#[ignore = "slow"]
fn two_thousand_binaries_never_get_each_others_names() {
    let Some(_live) = turn(&[]) else { return };
    let (stacks, _) = ten_times(Case::Binaries, &[]);
    assert_work_was_seen(&stacks, Case::Binaries, 4.0);
    let mut named = HashSet::new();
    for (stack, _) in &stacks.0 {
        if let Some((_, number)) = stack.split_once(";work_") {
            let job = format!("job-{};", &number[..5]);
            assert!(stack.starts_with(&job), "{stack}");
            named.insert(job);
        }
    }
    assert!(named.len() > 1800, "{} were named", named.len());
}

#[test]
#[ignore = "slow"]
fn five_hundred_execs_a_second_are_walked_and_named() {
    let Some(_live) = turn(&[]) else { return };
    let (stacks, _) = ten_times(Case::Execs, &[]);
    assert_work_was_seen(&stacks, Case::Execs, 2.0);
}

#[test]
#[ignore = "slow"]
fn the_tables_and_names_of_rustc_fit_their_budgets() {
    let Some(_live) = turn(&["rustc"]) else {
        return;
    };
    let rig = rig(Case::LargeBinary);
    Case::LargeBinary.run(&rig, 10).unwrap();
    let loaded = rig.status_when_stored().unwrap();

    Case::LargeBinary.run(&rig, 10).unwrap();

    let (stacks, status) = Stacks::of_whole_history(&rig, &[]);
    // At worst the whole of the first run is over before the tables are built.
    assert_whole_unless_dropped(&stacks, &status, 50.0);
    let [from, to] = [&loaded, &status].map(|it| &it["store"]["newest"]);
    Stacks::read(&rig, from, to, &[]).assert_share(95.0, "are whole now", is_whole_and_known);
    assert!(stacks.samples(|stack| stack.contains(";rustc_interface::passes::")) > 0);
    assert!(stacks.samples(|stack| stack.contains(";llvm::")) > 0);
    assert_eq!(count(&status, "/shortfalls/unwind_tables"), 0);
}

#[test]
#[ignore = "slow"]
fn a_perf_map_of_a_million_lines_names_its_first_and_its_last() {
    let Some(_live) = turn(&[]) else { return };
    let (stacks, status) = ten_times(Case::PerfMap, &[]);
    assert_work_was_seen(&stacks, Case::PerfMap, 2.0);
    let number = |(stack, _): &(String, u64)| {
        let (_, rest) = stack.split_once("::handler_")?;
        rest.split_once("_[j]")?.0.parse().ok()
    };
    let numbers: Vec<u32> = stacks.0.iter().filter_map(number).collect();
    assert!(numbers.iter().all(|number| number % 101 == 0));
    assert!(numbers.iter().any(|number| *number < 20_000));
    assert!(numbers.iter().any(|number| *number > 980_000));
    assert_eq!(count(&status, "/shortfalls/jit_names"), 0);
}

#[test]
#[ignore = "slow"]
fn stacks_that_never_repeat_are_each_stored_whole() {
    let Some(_live) = turn(&[]) else { return };
    let (stacks, _) = ten_times(Case::NewStacks, &[]);
    assert_work_was_seen(&stacks, Case::NewStacks, 8.0);
    let at_the_bottom = Vec::from_iter(stacks.0.iter().filter(|it| it.0.contains(";work")));
    assert!(at_the_bottom.len() > 6000);
    for (stack, _) in at_the_bottom.iter().filter(|it| is_whole_and_known(&it.0)) {
        assert_eq!(stack.matches(";descend").count(), 61, "{stack}");
    }
}
