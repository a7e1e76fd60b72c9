//! What clients get from a daemon that is held up.

use std::{
    os::unix::net::UnixDatagram,
    process::{Command, Stdio},
    sync::mpsc,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process};

use crate::host::{FLAMED, Host, Process, succeed, wait_until};

fn helper_of(daemon: &Process) -> Pid {
    let everyone = procfs::process::all_processes().unwrap();
    let mut stats = everyone.filter_map(|it| it.ok()?.stat().ok());
    let helper = stats.find(|it| it.ppid == daemon.pid() && it.comm == "flame-parser");
    Pid::from_raw(helper.unwrap().pid).unwrap()
}

/// No window may close by itself during the test.
fn wait_for_room_in_the_window() {
    wait_until("a window has time left", || {
        Timestamp::now().as_second() % 600 < 560
    });
}

#[test]
fn status_queries_and_the_watchdog_do_not_wait_for_the_parser() {
    let Some(host) = Host::new(&[]) else { return };
    let [maze, service] = ["maze", "service"].map(|it| host.build(&format!("{it}.c"), it));
    let systemd = UnixDatagram::bind(host.path("notify")).unwrap();
    let (notice, notices) = mpsc::channel();
    thread::spawn(move || while notice.send(systemd.recv(&mut [0; 64]).unwrap()).is_ok() {});
    let mut flamed = host.nsenter();
    flamed.args(["sh", "-c", r#"WATCHDOG_PID=$$ exec "$@""#, "sh", FLAMED]);
    flamed.args(["--hz=199", "--window=1s", "--data-dir"]);
    flamed.arg(host.path("store"));
    flamed.env("NOTIFY_SOCKET", host.path("notify"));
    let daemon = host.start_until_it_answers(flamed.env("WATCHDOG_USEC", "1000000"));
    let earlier = host.start(&mut Command::new(maze));
    let stacks = || {
        let output = host.flamectl(&["collapse", "1h"]).output().unwrap();
        [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap())
    };
    wait_until("the maze is named", || stacks()[0].contains(";descend"));
    drop(earlier);

    let helper = helper_of(&daemon);
    kill_process(helper, Signal::STOP).unwrap();
    let later = host.start(&mut Command::new(service));
    wait_until("it has run", || later.cpu_seconds() > 1.0);
    sleep(Duration::from_secs(1));

    succeed(&mut host.flamectl(&["status"]));
    let [folded, said] = stacks();
    assert!(folded.contains(";descend"), "{said}");
    assert!(!folded.contains("parse_request"), "{folded}");
    assert!(said.contains("s of the range are left out"), "{said}");
    assert!(!said.contains("lost"), "{said}");
    notices.try_iter().for_each(drop);
    notices.recv_timeout(Duration::from_secs(60)).unwrap();
    // Had any of them waited, the helper would have been replaced for taking too long.
    assert_eq!(helper_of(&daemon), helper);

    drop(later);
    kill_process(helper, Signal::CONT).unwrap();
    wait_until("the samples that waited are named", || {
        let [folded, said] = stacks();
        folded.contains("parse_request") && !said.contains("left out")
    });
}

#[test]
#[ignore = "slow"]
fn the_parsers_time_is_charged_to_the_user_who_runs_a_file() {
    let Some(host) = Host::new(&[]) else { return };
    let [maze, service] = ["maze", "service"].map(|it| host.build(&format!("{it}.c"), it));
    let copy = host.build("maze.c", "copy");
    let daemon = host.start_daemon(&["--hz=97"]);
    let start_as = |user, program| host.start(host.nsenter().args(["--setuid", user]).arg(program));
    let has = |wanted: &str| {
        let output = host.flamectl(&["collapse", "1h"]).output().unwrap();
        String::from_utf8_lossy(&output.stdout).contains(wanted)
    };
    let _first = start_as("4242", &maze);
    wait_until("the maze is named", || has(";descend"));

    // A request that takes more than a user's burst, and less than the limit for one.
    let helper = helper_of(&daemon);
    kill_process(helper, Signal::STOP).unwrap();
    let _second = start_as("4242", &copy);
    sleep(Duration::from_secs(27));
    kill_process(helper, Signal::CONT).unwrap();
    let _refused = start_as("4242", &service);
    wait_until("root's file is refused", || has(";[service]"));

    assert_ne!(host.json(&["status"])["shortfalls"]["parser_time"], 0);
    assert!(!has("parse_request"));
    let _served = start_as("4243", &service);
    wait_until("it is named for another user", || has("parse_request"));
}

#[test]
fn a_range_that_ends_now_holds_the_open_window_however_late_it_is_served() {
    let Some(host) = Host::new(&[]) else { return };
    let maze = host.build("maze.c", "maze");
    wait_for_room_in_the_window();
    let started = Instant::now();
    let daemon = host.start_daemon(&["--hz=199", "--window=10m"]);
    let maze = host.start(&mut Command::new(maze));
    host.wait_for_samples(20);
    drop(maze);

    daemon.signal(Signal::STOP);
    let mut top = host.flamectl(&["top", "5m"]);
    let top = top.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    // The middle of the open window passes the end of the range.
    sleep(started.elapsed() + Duration::from_secs(1));
    daemon.signal(Signal::CONT);

    let output = top.unwrap().wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("descend"));
}
