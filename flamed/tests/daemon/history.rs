//! What the daemon remembers.

use std::{fs, process::Command, thread::sleep, time::Duration};

use jiff::Timestamp;
use rustix::process::Signal;

use crate::host::{Host, Process, succeed, wait_until};

const QUICK: [&str; 4] = ["--hz", "199", "--window", "1s"];

/// Waits for the next whole second, and returns it as HH:MM:SS.
fn next_second() -> String {
    let now = Timestamp::now();
    sleep(Duration::from_secs(1) - Duration::from_nanos(now.subsec_nanosecond() as u64));
    let second = Timestamp::from_second(now.as_second() + 1).unwrap();
    second.strftime("%H:%M:%S").to_string()
}

fn collapse(host: &Host, args: &[&str]) -> String {
    succeed(host.flamectl(&["collapse", "1h"]).args(args))
}

fn total(folded: &str) -> u64 {
    let weight = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    folded.lines().map(weight).sum()
}

#[test]
fn diff_blames_the_function_that_got_slower_also_after_a_restart_and_a_redeploy() {
    let Some(host) = Host::new(&[]) else { return };
    let binary = host.build("service.c", "service");
    let daemon = host.start_daemon(&QUICK);
    let service = host.start(&mut Command::new(&binary));
    host.wait_for_samples(20);

    let before = next_second();
    sleep(Duration::from_millis(9500));
    service.signal(Signal::USR1);
    let stepped = Timestamp::now();
    let after = next_second();
    sleep(Duration::from_millis(11_500));

    let blame = || {
        let report = host.json(&["diff", &before, &after, "--comm", "service"]);
        let first = report["changes"][0].clone();
        assert_eq!(first["function"], "check_quota", "{report:#}");
        assert_eq!(first["significant"], true, "{report:#}");
        assert!(first["delta"].as_f64().unwrap() > 0.0, "{report:#}");
        assert!(
            first["path"].to_string().contains("handle_request"),
            "{report:#}"
        );
        let verdict = &report["verdicts"][0];
        let told = ["service", "kind", "function"].map(|key| &verdict[key]);
        assert_eq!(told, ["service", "regression", "check_quota"], "{report:#}");
        first
    };
    let at_first = blame();
    let table = succeed(&mut host.flamectl(&["diff", &before, &after]));
    assert!(table.contains("check_quota"), "{table}");
    let shifts = host.json(&["changes", &format!("{before}..now"), "--comm", "service"]);
    let is_the_step = |shift: &&serde_json::Value| {
        let at: Timestamp = shift["at"].as_str().unwrap().parse().unwrap();
        at.duration_since(stepped).abs().as_secs() < 3
    };
    let step = shifts["shifts"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_the_step);
    assert_eq!(
        step.map(|step| &step["changes"][0]["function"]),
        Some(&"check_quota".into()),
        "{shifts:#}"
    );

    drop(service);
    fs::remove_file(binary).unwrap();
    assert!(daemon.stop(Signal::TERM).success());
    let _daemon = host.start_daemon(&[]);
    assert_eq!(blame(), at_first);
}

#[test]
fn a_process_outside_the_namespace_never_appears() {
    let Some(host) = Host::new(&[]) else { return };
    let _outside = Process::start(&mut Command::new(host.build("maze.c", "outsider")));
    let _inside = host.start(&mut Command::new(host.build("service.c", "insider")));
    let _daemon = host.start_daemon(&QUICK);
    host.wait_for_samples(100);
    wait_until("the insider appears", || {
        collapse(&host, &[]).contains("parse_request")
    });
    let folded = collapse(&host, &[]);
    assert!(
        !folded.contains("outsider") && !folded.contains(";descend"),
        "{folded}"
    );
}

#[test]
fn stored_stacks_keep_their_labels() {
    let Some(host) = Host::new(&[]) else { return };
    let binary = host.build("service.c", "service");
    let daemon = host.start_daemon(&[&QUICK[..], &["--label", "release=blue"]].concat());
    let service = host.start(host.nsenter().args(["--setuid", "4242"]).arg(binary));
    let pid = format!("--pid={}", service.inner_pid());
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap();
    let cgroup = cgroups.lines().find_map(|line| line.strip_prefix("0::"));
    host.wait_for_samples(100);
    wait_until("the service appears", || {
        collapse(&host, &[]).contains("parse_request")
    });
    drop(service);
    assert!(daemon.stop(Signal::INT).success());
    let _daemon = host.start_daemon(&["--label", "release=green"]);

    let all = total(&collapse(&host, &["--comm=service"]));
    assert!(all > 0);
    let in_cgroup = format!("--cgroup={}", cgroup.unwrap_or("/"));
    for filter in [
        &pid,
        "--uid=4242",
        "--label=release=blue",
        "--label=thread=service",
        &in_cgroup,
    ] {
        assert_eq!(
            total(&collapse(&host, &["--comm=service", filter])),
            all,
            "{filter}"
        );
    }
    for filter in [
        "--pid=1",
        "--uid=0",
        "--label=release=green",
        "--cgroup=/elsewhere",
    ] {
        let mut collapse = host.flamectl(&["collapse", "1h", "--comm=service", filter]);
        assert_eq!(collapse.output().unwrap().stdout, b"", "{filter}");
    }
}

#[test]
fn the_open_window_is_served_and_sigterm_stores_it_once() {
    let Some(host) = Host::new(&[]) else { return };
    let binary = host.build("maze.c", "maze");
    // No window may close by itself during the test.
    wait_until("a window has time left", || {
        Timestamp::now().as_second() % 600 < 540
    });
    let daemon = host.start_daemon(&["--hz", "199", "--window", "10m"]);
    let maze = host.start(&mut Command::new(binary));
    host.wait_for_samples(100);
    maze.signal(Signal::STOP);
    let queried = total(&collapse(&host, &["--comm=maze"]));
    assert!(queried > 0);
    assert!(host.json(&["status"])["store"]["newest"].is_null());

    // These samples are still in the sampler when the signal comes.
    maze.signal(Signal::CONT);
    sleep(Duration::from_secs(1));
    let taken = maze.cpu_seconds() * 199.0;
    drop(maze);
    assert!(daemon.stop(Signal::TERM).success());
    assert!(!host.socket().exists());
    let _daemon = host.start_daemon(&[]);
    let stored = total(&collapse(&host, &["--comm=maze"]));
    assert!(stored > queried, "{stored} stored, {queried} before");
    assert!(
        (stored as f64) < taken + queried as f64 * 0.8,
        "{stored} stored, {taken} taken"
    );
}

#[test]
fn after_kill_9_the_closed_windows_remain_and_the_stale_socket_is_replaced() {
    let Some(host) = Host::new(&[]) else { return };
    let _maze = host.start(&mut Command::new(host.build("maze.c", "maze")));
    let daemon = host.start_daemon(&QUICK);
    host.wait_for_samples(100);
    let end = Timestamp::now().as_second() + 1;
    wait_until("those samples are stored", || {
        let newest = host.json(&["status"])["store"]["newest"].clone();
        newest
            .as_str()
            .is_some_and(|time| time.parse::<Timestamp>().unwrap().as_second() > end)
    });
    let range = format!("@{}..@{end}", end - 600);
    let closed = succeed(&mut host.flamectl(&["collapse", &range]));
    assert!(total(&closed) >= 100);

    daemon.stop(Signal::KILL);
    assert!(host.socket().exists());
    let _daemon = host.start_daemon(&[]);
    assert_eq!(succeed(&mut host.flamectl(&["collapse", &range])), closed);
}

#[test]
fn a_full_disk_loses_only_counted_samples_and_the_daemon_recovers() {
    let Some(host) = Host::new(&["mount"]) else {
        return;
    };
    let (store, filler) = (host.path("store"), host.path("store/filler"));
    fs::create_dir(&store).unwrap();
    let small_disk = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs"];
    succeed(host.nsenter().args(small_disk).arg(&store));
    let _maze = host.start(&mut Command::new(host.build("maze.c", "maze")));
    let _daemon = host.start_daemon(&QUICK);
    let store = || host.json(&["status"])["store"].clone();
    wait_until("a window is stored", || !store()["newest"].is_null());

    let fill = host
        .nsenter()
        .args(["cp", "/dev/zero"])
        .arg(&filler)
        .output();
    assert!(!fill.unwrap().status.success());
    wait_until("samples are lost", || store()["unstored_samples"] != 0);
    // Time for several attempts to reopen the shard or to start another.
    sleep(Duration::from_secs(3));
    let full = store();
    succeed(host.nsenter().arg("rm").arg(&filler));
    wait_until("windows are stored again", || {
        store()["newest"] != full["newest"]
    });

    let taken = host.wait_for_samples(0);
    let kept = total(&collapse(&host, &[]));
    let store = store();
    assert!(kept + store["unstored_samples"].as_u64().unwrap() >= taken);
    assert_eq!(store["damaged_shards"], 0);
    assert_eq!(store["oldest"], full["oldest"]);
}

#[test]
fn a_child_is_named_whose_parent_and_file_were_gone_before_its_first_sample() {
    let Some(host) = Host::new(&[]) else { return };
    let binary = host.build("spinner.c", "spinner");
    let _daemon = host.start_daemon(&["--window", "1s"]);

    let parent = host.start(Command::new(binary).arg("detached"));
    assert!(parent.wait().success());

    host.wait_for_samples(1);
    wait_until("it has names", || {
        collapse(&host, &[]).contains(";own_work")
    });
}
