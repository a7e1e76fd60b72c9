//! Bad input gets one line with the next step.

use std::{
    fs,
    os::unix::fs::chown,
    process::{Command, Output},
};

use crate::host::{FLAMED, Host, succeed};

#[track_caller]
pub fn assert_refused(output: Output, words: &[&str]) {
    assert_failed(1, output, words);
}

/// With the status at which systemd does not restart the daemon.
#[track_caller]
pub fn assert_bad_settings(output: Output, words: &[&str]) {
    assert_failed(2, output, words);
}

#[track_caller]
fn assert_failed(status: i32, output: Output, words: &[&str]) {
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(
        (output.status.code(), stderr.lines().count()),
        (Some(status), 1),
        "{stderr}"
    );
    for word in words {
        assert!(stderr.contains(word), "no {word:?} in {stderr}");
    }
}

#[test]
fn a_second_daemon_leaves_the_store_and_the_socket_to_the_first() {
    let Some(host) = Host::new(&[]) else { return };
    let _first = host.start_daemon(&[]);
    let same_store = host.output(host.flamed("store").arg("--socket").arg(host.path("other")));
    assert_refused(same_store, &["another flamed", "--data-dir"]);
    let same_socket = host.output(&mut host.flamed("other-store"));
    assert_refused(same_socket, &["another daemon", "--socket"]);
    succeed(&mut host.flamectl(&["status"]));
}

#[test]
fn a_file_in_the_way_and_a_missing_cgroup_are_named() {
    let Some(host) = Host::new(&[]) else { return };
    fs::write(host.socket(), "precious").unwrap();
    assert_refused(
        host.output(&mut host.flamed("store")),
        &["not a socket", "--socket"],
    );
    assert_eq!(fs::read(host.socket()).unwrap(), b"precious");
    fs::remove_file(host.socket()).unwrap();
    let no_cgroup = host.output(host.flamed("store").args(["--cgroup", "/no/such/group"]));
    assert_refused(no_cgroup, &["no/such/group"]);
}

#[test]
fn without_privilege_the_daemon_asks_for_root() {
    let Some(host) = Host::new(&[]) else { return };
    // The build folder may be closed to other users.
    succeed(Command::new("cp").arg(FLAMED).arg(host.path("flamed")));
    fs::create_dir(host.path("own")).unwrap();
    chown(host.path("own"), Some(4242), Some(4242)).unwrap();
    for store in ["closed", "own/store"] {
        let mut flamed = host.nsenter();
        flamed
            .args(["--setuid", "4242", "--setgid", "4242"])
            .arg(host.path("flamed"));
        flamed.arg("--data-dir").arg(host.path(store));
        flamed.arg("--socket").arg(host.path("own/socket"));
        assert_refused(host.output(&mut flamed), &["root"]);
    }
}

#[test]
fn a_range_without_data_or_in_the_future_is_explained() {
    let Some(host) = Host::new(&[]) else { return };
    let top = |range| host.flamectl(&["top", range]).output().unwrap();
    assert_refused(top("5m"), &["no daemon", "start flamed"]);
    let _daemon = host.start_daemon(&[]);
    assert_refused(top("2020-01-01 10:00"), &["no data", "2020-01-01"]);
    assert_refused(top("2200-01-01 10:00"), &["in the future"]);
}

#[test]
fn a_bad_flag_is_wrong_usage_and_says_what_is_allowed() {
    let cases = [
        ("--hz=0", "1..=1000"),
        ("--window=0s", "from 1s to 10m"),
        ("--window=10", "such as 10s"),
        ("--retention=1s", "1m or more"),
        ("--max-size=1kB", "16MiB or more"),
        ("--max-size=big", "such as 500MiB"),
        ("--label=eu", "KEY=VALUE"),
        ("--label=pid=1", "sets pid itself"),
        ("--label=owner=1000", "sets owner itself"),
        ("--listen=7070", "HOST:PORT"),
        ("--record-max-duration=2d", "from 1s to 24h"),
        ("--tls-cert=a.pem", "no effect without --listen"),
        ("--token-file=token", "no effect without --listen"),
        ("--clickhouse-user=me", "no effect without --clickhouse"),
        ("--otlp-protocol=grpc", "no effect without --otlp"),
        ("--pyroscope-tenant=a", "no effect without --pyroscope"),
        ("--no-sampling --hz=99", "no effect with --no-sampling"),
        ("--no-sampling --label=a=b", "no effect with --no-sampling"),
    ];
    for (flag, advice) in cases {
        // With this store, a flag that was wrongly accepted still starts no daemon.
        let mut flamed = Command::new(FLAMED);
        let output = flamed
            .arg("--data-dir=/dev/null")
            .args(flag.split(' '))
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{flag}");
        assert!(stderr.contains(advice), "{stderr}");
    }
}

#[test]
fn a_recording_outlives_a_filter_that_keeps_nothing() {
    let Some(host) = Host::new(&[]) else { return };
    let mut record = host.nsenter();
    record.arg(host.flamectl(&[]).get_program());
    record.env("TMPDIR", host.path(""));
    record.args([
        "record",
        "--no-inline",
        "-d2",
        "--focus=nothing",
        "-o-",
        "--",
    ]);
    let output = host.output(record.args(["sh", "-c", "while :; do :; done"]));
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{said}");
    let mut lines = said.lines();
    let kept = lines.find_map(|line| line.strip_prefix("kept the recording in "));
    let top = host.json(&["top", kept.expect(&said), "--group-by=comm"]);
    assert_eq!(top["groups"][0]["group"], "sh");
}
