//! One-second windows, the shortest retention, churn and queries, all at once and for long.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use flame_testkit::Ticks;
use flame_testkit::stress::{Case, Rig};
use serde_json::Value;

use crate::history::{Stacks, assert_adds_up, count, is_whole_and_known, query};
use crate::{programs, turn};

const RETENTION: Duration = Duration::from_secs(60);
const AUDIT_INTERVAL: Duration = Duration::from_secs(10);
const QUERY_PAUSE: Duration = Duration::from_secs(4);
/// The load takes one part in so many of a core.
const LOAD_SHARE: f64 = 4.0;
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

#[test]
fn half_a_minute() {
    // Even at this rate, chance moves the count by about 1%.
    soak(Duration::from_secs(30), 997, 6.0);
}

/// `cargo xtask test --full` runs this beside other work.
#[test]
#[ignore = "takes half an hour"]
fn half_an_hour() {
    soak(Duration::from_secs(30 * 60), 97, 2.0);
}

struct Reading {
    heap_megabytes: f64,
    descriptors: f64,
    disk_megabytes: f64,
}

fn soak(length: Duration, hz: u32, percent_off_cpu_time: f64) {
    let Some(_live) = turn(&["du"]) else { return };
    // A build may replace the programs meanwhile.
    let copies = tempfile::tempdir_in(programs()).unwrap();
    for name in ["flamed", "flamectl"] {
        fs::hard_link(programs().join(name), copies.path().join(name)).unwrap();
    }
    let rate = format!("--hz={hz}");
    let retention = format!("--retention={}s", RETENTION.as_secs());
    let rig = &Rig::start(copies.path(), &[&rate, &retention, "--window=1s"]).unwrap();
    ROUND.iter().for_each(|(case, _)| case.build(rig).unwrap());
    let mut audit = Audit::begin(rig);
    let ticks = Ticks::watch(hz);

    let end = Instant::now() + length;
    let readings = thread::scope(|scope| {
        scope.spawn(|| churn(rig, end));
        scope.spawn(|| audit.keep_up(rig, end));
        for queries in QUERIES {
            scope.spawn(move || ask(rig, queries, end));
        }
        watch(rig, end)
    });

    // One more round, so that the last range is not empty.
    run_round(rig);
    let status = rig.status_when_stored().unwrap();
    audit.read_up_to(rig, &status);
    eprintln!("{}", rig.flamectl(&["status"]).unwrap());
    assert_adds_up(audit.stored, &status);
    let taken = count(&status, "/samples_taken");
    ticks.assert_near(taken, rig.load_seconds().unwrap(), percent_off_cpu_time);
    let known = 100.0 * audit.whole_and_known as f64 / audit.stored as f64;
    eprintln!("{known:.2}% whole and known");
    assert!(known > 95.0);

    assert_levels_off("MB of heap", &readings, |it| it.heap_megabytes, 4.0);
    assert_levels_off("descriptors", &readings, |it| it.descriptors, 30.0);
    // Nothing is deleted before then.
    if length > 3 * RETENTION {
        assert_levels_off("MB on disk", &readings, |it| it.disk_megabytes, 0.5);
    }
}

fn churn(rig: &Rig, end: Instant) {
    let start = Instant::now();
    while Instant::now() < end {
        run_round(rig);
        let earned = Duration::from_secs_f64(rig.load_seconds().unwrap() * LOAD_SHARE);
        sleep(earned.saturating_sub(start.elapsed()));
    }
}

fn run_round(rig: &Rig) {
    for (case, size) in ROUND {
        case.run(rig, size).unwrap();
    }
}

fn ask(rig: &Rig, queries: &[&[&str]], end: Instant) {
    let in_time = queries.iter().cycle().take_while(|_| Instant::now() < end);
    let answers = in_time.filter_map(|args| {
        sleep(QUERY_PAUSE);
        query(rig, args)
    });
    assert!(answers.count() > 0);
}

fn watch(rig: &Rig, end: Instant) -> Vec<Reading> {
    let mut readings = Vec::new();
    while Instant::now() < end {
        sleep(Duration::from_millis(700));
        let footprint = rig.footprint().unwrap();
        readings.push(Reading {
            heap_megabytes: footprint.heap_megabytes,
            descriptors: footprint.descriptors as f64,
            disk_megabytes: megabytes_in(&rig.path("store")),
        });
    }
    readings
}

fn megabytes_in(folder: &Path) -> f64 {
    // A shard that is deleted meanwhile makes it fail, but it still prints the sum.
    let output = Command::new("du").arg("-sB1").arg(folder).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    text.split_once('\t').unwrap().0.parse::<f64>().unwrap() / 1e6
}

/// The first third warms up. The median of the last may exceed that of the second by `slack`.
#[track_caller]
fn assert_levels_off(what: &str, readings: &[Reading], figure: fn(&Reading) -> f64, slack: f64) {
    let [first, second, last] = [0, 1, 2].map(|third| {
        let part = &readings[readings.len() * third / 3..readings.len() * (third + 1) / 3];
        let mut figures = Vec::from_iter(part.iter().map(figure));
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    });
    eprintln!("{what}: {first:.1}, {second:.1}, {last:.1}");
    assert!(
        last <= second + slack,
        "{what}: {second:.1}, then {last:.1}"
    );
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

    fn keep_up(&mut self, rig: &Rig, end: Instant) {
        while Instant::now() + AUDIT_INTERVAL < end {
            sleep(AUDIT_INTERVAL);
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
