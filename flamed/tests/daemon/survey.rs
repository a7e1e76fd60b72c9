//! The waits and the memory that a default daemon keeps, and its verdicts on them.

use std::{
    fs,
    process::Command,
    thread::sleep,
    time::{Duration, SystemTime},
};

use rustix::process::Signal;
use serde_json::Value;

use crate::{
    host::{Host, Process, succeed, wait_until},
    users::{OTHER_USER, USER},
};

const LEAST_SECONDS: u64 = 8;
/// With two looks at four waiting threads, a verdict is beyond reach.
pub const LOOKS: usize = 6;
const MEBIBYTE: f64 = (1 << 20) as f64;

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// The range of the next whole seconds with so many looks at all threads, once the history has it.
/// The daemon paces those by their cost, so they can be several seconds apart.
pub fn next_side(host: &Host, looks: usize) -> String {
    let start = now() + 1;
    sleep(Duration::from_secs(2));
    let seen = || host.json(&["status"])["offcpu"]["waits"].as_u64().unwrap();
    for _ in 0..looks {
        let before = seen();
        wait_until("it has looked again", || seen() > before);
    }
    let end = (now() + 1).max(start + LEAST_SECONDS);
    wait_until("the side is stored", || {
        let newest = host.json(&["status"])["store"]["newest"].clone();
        let newest: jiff::Timestamp = newest.as_str().unwrap().parse().unwrap();
        newest.as_second() as u64 >= end
    });
    format!("@{start}..@{end}")
}

pub fn start_troubled(host: &Host, ailment: &str) -> Process {
    let mut program = Command::new(host.build("troubled.c", ailment));
    host.start(program.arg(ailment).arg(host.path("trouble")))
}

fn output(host: &Host, words: &[&str]) -> String {
    String::from_utf8(host.flamectl(words).output().unwrap().stdout).unwrap()
}

/// Until the waits and faults of the troubled programs have them.
pub fn wait_for_names(host: &Host) {
    for (mode, metric, function) in [
        ("offcpu", "offcpu", "await_request"),
        ("offcpu", "offcpu", "reserve_stock"),
        // Its blocks are resident only at a lucky look.
        ("memory", "touched", "resize_image"),
    ] {
        let query = ["collapse", "1h", "--mode", mode, "--metric", metric];
        wait_until(&format!("{function} is named"), || {
            output(host, &query).contains(function)
        });
    }
}

/// The self weight of each function that `top` lists.
fn top(host: &Host, words: &[&str]) -> impl Fn(&str) -> f64 + use<> {
    let top = host.json(&[&["top"], words].concat());
    move |function| {
        let mut all = top["functions"].as_array().unwrap().iter();
        let found = all.find(|it| it["function"] == function);
        found.map_or(0.0, |it| it["self"].as_f64().unwrap())
    }
}

#[test]
fn a_plain_diff_names_the_lock_the_slow_peer_and_the_leak() {
    let Some(host) = Host::new(&[]) else { return };
    let daemon = host.start_daemon(&["--window=1s"]);
    let programs = ["lock", "peer", "leak"].map(|it| start_troubled(&host, it));
    wait_for_names(&host);
    let before = next_side(&host, LOOKS);
    fs::write(host.path("trouble"), "").unwrap();
    let leaker = procfs::process::Process::new(programs[2].pid()).unwrap();
    let private_bytes = || leaker.status().unwrap().rssanon.unwrap() as f64 * 1024.0;
    wait_until("it has leaked", || private_bytes() > 166.0 * MEBIBYTE);
    sleep(Duration::from_secs(2));
    let after = next_side(&host, LOOKS);
    drop(programs);
    assert!(daemon.stop(Signal::TERM).success());
    let _daemon = host.start_daemon(&[]);

    let diff = host.json(&["diff", &before, &after]);
    let verdict = |service: &str, resource: &str, waiting_for: Option<&str>| {
        let is_it = |it: &&Value| {
            it["service"] == service
                && it["resource"] == resource
                && it["waiting_for"].as_str() == waiting_for
        };
        let found = diff["verdicts"].as_array().unwrap().iter().find(is_it);
        let found = found.unwrap_or_else(|| panic!("{service}: {:#}", diff["verdicts"]));
        assert_eq!(found["kind"], "regression", "{found:#}");
        (
            found["function"].as_str().unwrap(),
            found["function_delta"].as_f64().unwrap(),
        )
    };
    // Of five threads, one holds the lock. Four wait for their peers nearly all the time.
    let (function, threads) = verdict("lock", "waiting", Some("lock"));
    assert!(
        function == "reserve_stock" && (2.0..6.5).contains(&threads),
        "{function} {threads}"
    );
    let (function, threads) = verdict("peer", "waiting", Some("network"));
    assert!(
        function == "ask_peer" && (1.5..5.5).contains(&threads),
        "{function} {threads}"
    );
    let (function, bytes) = verdict("leak", "memory", None);
    assert!(
        function == "remember_image" && bytes > 100.0 * MEBIBYTE,
        "{function} {bytes}"
    );

    let picture = output(&host, &["diff", &before, &after, "-o", "-"]);
    let heading = picture.lines().find(|it| it.contains("id=\"title\""));
    assert!(heading.unwrap().contains("threads waiting"), "{heading:?}");

    let waits = top(&host, &[&before, "--mode=offcpu"]);
    assert!(waits("await_job [waits for work]") > 0.0);
    assert!(waits("await_request [waits for work]") > 0.0);
    assert!(waits("reserve_stock [waits for a timer]") > 0.0);
    assert_eq!(waits("await_request [waits for the network]"), 0.0);
    let table = output(&host, &["top", &after, "--mode=offcpu", "-u", "lock"]);
    let first = table.lines().nth(1).unwrap();
    assert!(
        first.ends_with("reserve_stock [waits for a lock]"),
        "{table}"
    );

    let of_leak = [&after, "--mode=memory", "-u", "leak"];
    let resident = host.json(&[&["top"], &of_leak[..]].concat())["total"]
        .as_f64()
        .unwrap();
    assert!(
        (166.0..176.0).contains(&(resident / MEBIBYTE)),
        "{resident}"
    );
    let touched = top(&host, &[&of_leak[..], &["--metric=touched"]].concat());
    assert!(
        touched("resize_image") > resident,
        "{}",
        touched("resize_image")
    );
    assert!(top(&host, &of_leak)("resize_image") < resident / 4.0);
}

#[test]
fn a_user_sees_what_their_own_threads_wait_for_and_hold() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let _daemon = host.start_daemon(&["--window=1s"]);
    let _programs = [(USER, "lock"), (OTHER_USER, "peer")].map(|(user, ailment)| {
        host.build("troubled.c", ailment);
        host.start(&mut host.shell(user, &format!("exec {ailment} {ailment} /")))
    });
    wait_until("root sees both", || {
        let seen = ["offcpu", "memory"].map(|it| output(&host, &["collapse", "1h", "--mode", it]));
        seen[0].contains("ask_peer") && seen[0].contains("for a lock") && seen[1].contains("peer;")
    });

    let [waits, memory] = ["offcpu", "memory"]
        .map(|it| host.stdout_of(USER, &format!("flamectl collapse 1h --mode {it}")));

    assert!(
        waits.contains(";[waits for a lock] ") && !waits.contains("_[k]"),
        "{waits}"
    );
    assert!(memory.contains("lock;[origin unknown] "), "{memory}");
    assert!(
        !waits.contains("peer") && !memory.contains("peer"),
        "{waits}{memory}"
    );
}

#[test]
fn each_can_be_turned_off() {
    let Some(host) = Host::new(&[]) else { return };
    for (flag, off, on) in [
        ("--waits=false", "offcpu", "memory"),
        ("--memory=false", "memory", "offcpu"),
    ] {
        let daemon = host.start_daemon(&[flag]);
        let refused = host
            .flamectl(&["top", "1h", "--mode", off])
            .output()
            .unwrap();
        assert_eq!(refused.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&refused.stderr).contains(flag));
        wait_until("the other is kept", || {
            output(&host, &["collapse", "1h", "--mode", on]).contains("cat;")
        });
        let status = host.json(&["status"]);
        assert!(status[off].is_null() && status[on].is_object(), "{status}");
        assert!(succeed(&mut host.flamectl(&["status"])).contains("not kept"));
        assert!(daemon.stop(Signal::TERM).success());
    }
}

#[test]
fn forked_workers_share_their_parents_memory_and_a_deadlock_shows_among_idle_threads() {
    let Some(host) = Host::new(&[]) else { return };
    fs::write(host.path("trouble"), "").unwrap();
    let programs = ["deadlock", "fork"].map(|it| start_troubled(&host, it));
    let stuck = procfs::process::Process::new(programs[0].pid()).unwrap();
    wait_until("its threads run", || {
        stuck.stat().unwrap().num_threads == 1043
    });
    let _daemon = host.start_daemon(&["--window=1s"]);

    // The first pass has spent its budget by the time that it meets those two.
    wait_until("the deadlock has been seen", || {
        output(&host, &["top", "1h", "--mode=offcpu"]).contains("reserve_stock [waits for a lock]")
    });
    let memory = host.json(&["top", &next_side(&host, 0), "--mode=memory", "-u", "fork"]);
    let resident = memory["total"].as_f64().unwrap() / MEBIBYTE;
    assert!((63.0..72.0).contains(&resident), "{memory:#}");
}
