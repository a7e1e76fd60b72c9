//! Past each budget: it holds, `flamectl status` tells, and the samples still add up.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use flame_testkit::stress::{Case, Rig};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::history::{Stacks, count, is_whole_and_known};
use crate::{programs, turn};

fn rig(cases: &[Case]) -> Rig {
    let rig = Rig::start(programs(), &["--hz=997", "--window=1s"]).unwrap();
    cases.iter().for_each(|case| case.build(&rig).unwrap());
    rig
}

#[test]
#[ignore = "slow"]
fn a_starved_daemon_counts_what_its_buffers_dropped_and_recovers() {
    let Some(_live) = turn(&[]) else { return };
    let rig = rig(&[Case::Processes, Case::Threads]);

    // Each CPU has buffers of its own, so the load stays on one.
    let mut one = CpuSet::new();
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();

    rig.starve_daemon(|| Case::Processes.run(&rig, 5000))
        .unwrap();
    let starved = rig.status_when_stored().unwrap();
    Case::Threads.run(&rig, 1000).unwrap();

    let (stacks, status) = Stacks::of_whole_history(&rig, &[]);
    assert!(count(&status, "/stacks_dropped") > 0);
    assert!(count(&status, "/lost_events") > 0);
    assert!(stacks.samples(|it| it.contains("[truncated]")) >= count(&status, "/stacks_dropped"));
    let [from, to] = [&starved, &status].map(|it| &it["store"]["newest"]);
    Stacks::read(&rig, from, to, &[]).assert_share(98.0, "recovered", is_whole_and_known);
}

#[test]
fn a_binary_that_was_gone_before_it_could_be_opened_is_counted() {
    let Some(_live) = turn(&[]) else { return };
    let rig = rig(&[Case::Binaries]);

    rig.starve_daemon(|| Case::Binaries.run(&rig, 20)).unwrap();

    let (stacks, status) = Stacks::of_whole_history(&rig, &[]);
    assert!(stacks.samples(|stack| stack.contains(";[job-")) > 0);
    assert!(count(&status, "/shortfalls/unreadable_files") > 0);
    assert!(
        rig.flamectl(&["status"])
            .unwrap()
            .contains("unreadable files")
    );
}

#[test]
fn a_binary_that_found_no_descriptor_is_named_once_there_is_one() {
    let Some(_live) = turn(&[]) else { return };
    let rig = rig(&[Case::Binaries, Case::NewStacks]);
    let most = 128 + 4 * rig.footprint().unwrap().descriptors as u64;
    rig.limit_descriptors(most).unwrap();

    // Each of these holds a copy of `cat` open until its input ends.
    let script = r#"for n in $(seq "$0"); do cp /bin/cat "cat$n"; "./cat$n" <&3 & done 3<&0; wait"#;
    let mut holders = rig.load("sh");
    holders.args(["-c", script, &(most / 2).to_string()]);
    let mut holders = holders.stdin(Stdio::piped()).spawn().unwrap();
    let last = rig.path(&format!("cat{}", most / 2));
    poll(|| last.exists() && count(&rig.status().unwrap(), "/shortfalls/open_files") > 0);
    let mut latecomer = Case::NewStacks.command(&rig, 600_000).spawn().unwrap();
    let has = |frame| (rig.flamectl(&["collapse", "10m"]).unwrap()).contains(frame);
    poll(|| has(";[new-stacks]"));
    holders.wait().unwrap();

    poll(|| has(";descend;work"));
    assert_eq!(count(&rig.status().unwrap(), "/store/unstored_samples"), 0);
    drop(rig);
    latecomer.wait().unwrap();
}

#[test]
#[ignore = "slow"]
fn jit_processes_leave_the_store_its_descriptors() {
    let Some(_live) = turn(&[]) else { return };
    let rig = rig(&[Case::PerfMap]);
    let most = 64 + 2 * rig.footprint().unwrap().descriptors as u64;
    rig.limit_descriptors(most).unwrap();

    run_together((0..most).map(|_| Case::PerfMap.command(&rig, 5000)));

    let (_, status) = Stacks::of_whole_history(&rig, &[]);
    assert!(count(&status, "/shortfalls/open_files") > 0);
    assert_eq!(count(&status, "/store/unstored_samples"), 0);
}

#[test]
#[ignore = "slow"]
fn perf_maps_share_one_budget_and_keep_their_newest_names() {
    let Some(_live) = turn(&[]) else { return };
    let rig = rig(&[Case::PerfMap]);
    let before = rig.footprint().unwrap();

    let mut jits = [(); 4].map(|()| Case::PerfMap.command(&rig, 100_000));
    for jit in &mut jits {
        jit.arg("900");
    }
    run_together(jits);

    // Together the maps have 390 MB of names.
    let (stacks, status) = Stacks::of_whole_history(&rig, &[]);
    let growth = rig.footprint().unwrap().peak_megabytes - before.peak_megabytes;
    eprintln!("the peak grew by {growth:.0} MB");
    assert!(growth < 230.0);
    assert!(count(&status, "/shortfalls/jit_names") > 0);
    let number = |stack: &str| {
        stack
            .split_once("::handler_")?
            .1
            .split_once('_')?
            .0
            .parse()
            .ok()
    };
    assert!(stacks.samples(|stack| number(stack) > Some(90_000)) > 0);
}

#[test]
#[ignore = "slow"]
fn programs_whose_tables_do_not_fit_together_do_not_stall_the_daemon() {
    let Some(_live) = turn(&[]) else { return };
    let rig = rig(&[Case::NewStacks]);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stress/programs/bulky.c");
    let mut cc = Command::new("cc");
    cc.args(["-O2", source, "-o"]).arg(rig.path("bulky"));
    run_together([cc]);
    let copies = Vec::from_iter((0..8).map(|number| rig.path(&format!("bulky-{number}"))));
    for copy in &copies {
        fs::copy(rig.path("bulky"), copy).unwrap();
    }

    // Once it is behind, the daemon meets their samples in turns.
    rig.starve_daemon(|| {
        run_together(copies.iter().map(|copy| rig.load(copy)));
        Ok(())
    })
    .unwrap();
    let crowded = rig.status_when_stored().unwrap();
    Case::NewStacks.run(&rig, 300).unwrap();

    let (_, status) = Stacks::of_whole_history(&rig, &[]);
    assert!(count(&status, "/shortfalls/unwind_tables") > 0);
    let [from, to] = [&crowded, &status].map(|it| &it["store"]["newest"]);
    Stacks::read(&rig, from, to, &[]).assert_share(95.0, "are whole", is_whole_and_known);
}

fn run_together(commands: impl IntoIterator<Item = Command>) {
    let children = commands.into_iter().map(|mut it| it.spawn().unwrap());
    for mut child in Vec::from_iter(children) {
        assert!(child.wait().unwrap().success());
    }
}

#[track_caller]
fn poll(mut condition: impl FnMut() -> bool) {
    let came_true = (0..120).any(|_| {
        sleep(Duration::from_millis(500));
        condition()
    });
    assert!(came_true, "gave up waiting");
}
