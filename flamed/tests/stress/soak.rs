//! One-second windows, the shortest retention, churn and queries, all at once and for long.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use flame_testkit::Ticks;
use flame_testkit::stress::{Case, Footprint, Rig};
use serde_json::Value;

use crate::history::{Stacks, assert_adds_up, count, is_whole_and_known, query};
use crate::{programs, turn};

const RETENTION: Duration = Duration::from_secs(60);
const AUDIT_INTERVAL: Duration = Duration::from_secs(10);
const QUERY_PAUSE: Duration = Duration::from_secs(4);
/// How long the daemon may take to let go of a load that has ended.
const PATIENCE: Duration = Duration::from_secs(40);
/// Those of the programs that stay, such as the shell that starts each load.
const LASTING_DESCRIPTORS: usize = 16;
/// In the last third. Caches of fixed size take about one more.
const HEAP_GROWTH_MEGABYTES: f64 = 3.0;
const ROUND: [(Case, u32); 5] = [
    (Case::Processes, 20),
    (Case::Threads, 40),
    (Case::Binaries, 3),
    (Case::PerfMap, 30_000),
    (Case::NewStacks, 60),
];
const QUERIES: [&[&[&str]]; 2] = [
    &[&["top", "1h"], &["diff", "8s..4s", "4s"]],
    &[
        &["flamegraph", "8s", "--group-by=pid"],
        &["collapse", "20s", "--comm=threads"],
    ],
];

/// Each takes 30,000 samples or more, so that chance moves their number by 0.5% at most.
struct Plan {
    length: Duration,
    hz: u32,
    /// The load takes one part in so many of a core.
    load_share: f64,
}

#[test]
fn half_a_minute() {
    soak(&Plan {
        length: Duration::from_secs(30),
        hz: 1000,
        load_share: 1.0,
    });
}

/// `cargo xtask test --full` runs this beside other work.
#[test]
#[ignore = "takes half an hour"]
fn half_an_hour() {
    soak(&Plan {
        length: Duration::from_secs(30 * 60),
        hz: 100,
        load_share: 4.0,
    });
}

fn soak(plan: &Plan) {
    let Some(_live) = turn(&["du"]) else { return };
    // A build may replace the programs meanwhile.
    let copies = tempfile::tempdir_in(programs()).unwrap();
    for name in ["flamed", "flamectl"] {
        fs::hard_link(programs().join(name), copies.path().join(name)).unwrap();
    }
    let rate = format!("--hz={}", plan.hz);
    let retention = format!("--retention={}s", RETENTION.as_secs());
    let rig = &Rig::start(copies.path(), &[&rate, &retention, "--window=1s"]).unwrap();
    ROUND.iter().for_each(|(case, _)| case.build(rig).unwrap());
    let mut audit = Audit::begin(rig);
    let (ticks, mut on_cpu) = (Ticks::watch(plan.hz), rig.watch_load().unwrap());
    let unused = rig.footprint().unwrap();

    // At work the daemon holds whatever the running programs and queries need, which swings by far
    // more than a leak would add. So it is weighed at rest, after each third.
    let mut third = |most_heap| (work(rig, plan, &mut audit), rest(rig, &unused, most_heap));
    let [first, second] = [(); 2].map(|()| third(f64::INFINITY));
    let last = third(second.1 + HEAP_GROWTH_MEGABYTES);
    let (disks, heaps) = ([first.0, second.0, last.0], [first.1, second.1, last.1]);
    eprintln!("MB of heap at rest: {heaps:.1?}; on disk: {disks:.1?}");

    // One more round, so that the last range is not empty.
    run_round(rig);
    let status = rig.status_when_stored().unwrap();
    audit.read_up_to(rig, &status);
    eprintln!("{}", rig.flamectl(&["status"]).unwrap());
    assert_adds_up(audit.stored, &status);
    let taken = count(&status, "/samples_taken");
    let seconds = on_cpu.seconds().unwrap()..=rig.load_seconds().unwrap();
    ticks.assert_between(taken, seconds, 2.0);
    let known = 100.0 * audit.whole_and_known as f64 / audit.stored as f64;
    eprintln!("{known:.2}% whole and known");
    assert!(known > 95.0);

    // Nothing is deleted before then.
    if plan.length > 3 * RETENTION {
        assert!(disks[2] <= disks[1] + 0.5, "MB on disk: {disks:.1?}");
    }
}

/// Runs a third of the load with everything else, and returns the median of the megabytes on disk.
fn work(rig: &Rig, plan: &Plan, audit: &mut Audit) -> f64 {
    let mut sizes = Vec::new();
    let is_over = &AtomicBool::new(false);
    thread::scope(|scope| {
        let churn = scope.spawn(|| churn(rig, plan));
        scope.spawn(|| audit.keep_up(rig, is_over));
        for queries in QUERIES {
            scope.spawn(move || ask(rig, queries, is_over));
        }
        while !churn.is_finished() {
            sleep(Duration::from_millis(700));
            sizes.push(megabytes_in(&rig.path("store")));
        }
        is_over.store(true, Relaxed);
    });
    audit.read_up_to(rig, &rig.status_when_stored().unwrap());
    sizes.sort_by(f64::total_cmp);
    sizes[sizes.len() / 2]
}

/// Waits until the daemon has closed the load's files and has at most so many megabytes of heap.
/// Returns how many it has.
fn rest(rig: &Rig, unused: &Footprint, most_heap: f64) -> f64 {
    let deadline = Instant::now() + PATIENCE;
    let mut quiet_seconds = 0;
    loop {
        // After an answer, the daemon gives its free memory back.
        query(rig, &["top", "1s"]);
        sleep(Duration::from_secs(1));
        let now = rig.footprint().unwrap();
        if now.descriptors <= unused.descriptors + LASTING_DESCRIPTORS {
            quiet_seconds += 1;
        }
        if quiet_seconds >= 2 && now.heap_megabytes <= most_heap {
            return now.heap_megabytes;
        }
        assert!(
            Instant::now() < deadline,
            "{now:?} at rest, for {most_heap:.1} MB at most; it began with {unused:?}"
        );
    }
}

/// A busy machine takes longer over it, and gives as many samples.
fn churn(rig: &Rig, plan: &Plan) {
    let (start, before) = (Instant::now(), rig.load_seconds().unwrap());
    let mut used = 0.0;
    while used * plan.load_share < plan.length.as_secs_f64() / 3.0 {
        run_round(rig);
        used = rig.load_seconds().unwrap() - before;
        sleep(Duration::from_secs_f64(used * plan.load_share).saturating_sub(start.elapsed()));
    }
}

fn run_round(rig: &Rig) {
    for (case, size) in ROUND {
        case.run(rig, size).unwrap();
    }
}

fn ask(rig: &Rig, queries: &[&[&str]], is_over: &AtomicBool) {
    let in_time = queries
        .iter()
        .cycle()
        .take_while(|_| !is_over.load(Relaxed));
    let answers = in_time.filter_map(|args| {
        pause(QUERY_PAUSE, is_over);
        query(rig, args)
    });
    assert!(answers.count() > 0);
}

fn pause(length: Duration, is_over: &AtomicBool) {
    let end = Instant::now() + length;
    while Instant::now() < end && !is_over.load(Relaxed) {
        sleep(Duration::from_millis(100));
    }
}

fn megabytes_in(folder: &Path) -> f64 {
    // A shard that is deleted meanwhile makes it fail, but it still prints the sum.
    let output = Command::new("du").arg("-sB1").arg(folder).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    text.split_once('\t').unwrap().0.parse::<f64>().unwrap() / 1e6
}

/// Reads each stored window once, before the retention deletes it.
struct Audit {
    read_until: Value,
    stored: u64,
    whole_and_known: u64,
}

impl Audit {
    fn begin(rig: &Rig) -> Self {
        Self {
            read_until: rig.status_when_stored().unwrap()["store"]["newest"].clone(),
            stored: 0,
            whole_and_known: 0,
        }
    }

    fn keep_up(&mut self, rig: &Rig, is_over: &AtomicBool) {
        while !is_over.load(Relaxed) {
            pause(AUDIT_INTERVAL, is_over);
            self.read_up_to(rig, &rig.status_when_stored().unwrap());
        }
    }

    fn read_up_to(&mut self, rig: &Rig, status: &Value) {
        let newest = &status["store"]["newest"];
        let stacks = Stacks::read(rig, &self.read_until, newest, &[]);
        self.stored += stacks.total();
        self.whole_and_known += stacks.samples(is_whole_and_known);
        self.read_until = newest.clone();
    }
}
