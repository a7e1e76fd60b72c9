//! Generated code that we cannot read: unknown versions of Node and Java, and a small JIT whose perf
//! map is sound or not.

use std::fs;

use flame_testkit::{UNKNOWN_JVM, UNKNOWN_NODE};

use crate::lab::{FLAMECTL, Lab, PROFILE, source};
use crate::recording::Recording;

/// Gives the script a `/tmp` of its own, so that no perf map is left behind or met by chance.
fn record_with_own_tmp(lab: &Lab, script: &str) -> Recording {
    // The programs may be under /tmp themselves.
    fs::copy(FLAMECTL, lab.path("flamectl")).unwrap();
    let record = format!("./flamectl record -o {}", PROFILE);
    lab.record_in_namespace(&format!(
        "mount -t tmpfs tmp /tmp; RECORD='{record}'; {script}"
    ))
}

fn java_lab() -> Option<Lab> {
    let lab = Lab::open(&["java", "javac", "unshare", "setpriv"])?;
    lab.run(&["javac", "-d", ".", &source("Shop.java")]);
    Some(lab)
}

const UNTIL_READY: &str = "until [ -e ready ]; do kill -0 $!; sleep 0.05; done";

#[test]
fn an_unknown_node_is_named_from_a_jitdump_alone() {
    let Some(lab) = Lab::open(&["/usr/bin/node", "unshare"]) else {
        return;
    };

    // V8 buffers its dump until it exits.
    let node = format!("/usr/bin/node --perf-prof {} 2", source("shop.js"));
    let recording = record_with_own_tmp(&lab, &format!("{UNKNOWN_NODE}; $RECORD -- {node}"));

    recording.assert_whole_with(60.0, "checksum (shop.js)_[j]");
}

#[test]
fn another_users_unknown_jvm_in_a_container_is_asked_for_its_map_unless_that_is_declined() {
    let Some(lab) = java_lab() else { return };
    lab.run(&["chmod", "777", "."]);
    let java = "unshare --pid --fork --mount-proc sh -ec 'mount -t tmpfs tmp /tmp; \
        exec setpriv --reuid=4321 --regid=4321 --clear-groups \
        java -XX:+PreserveFramePointer -XX:-Inline Shop 99999'";
    let script = |flags| {
        format!(
            "{UNKNOWN_JVM}; rm -f ready; {java} & {UNTIL_READY}; $RECORD --pid $! -d 2s {flags}"
        )
    };

    let asked = record_with_own_tmp(&lab, &script(""));
    let declined = record_with_own_tmp(&lab, &script("--no-jvm-attach"));

    asked.assert_whole(98.0);
    asked.assert_share(90.0, "named", |stack| {
        (stack.split_once(";Shop.checksum_[j];")).is_some_and(|it| it.0.contains(";JavaMain;"))
    });
    assert_eq!(asked.stdout, "", "the JVM printed a thread dump");
    assert_eq!(declined.count_with("Shop.checksum_[j]"), 0);
    assert!(
        declined.stderr.contains("Compiler.perfmap"),
        "{}",
        declined.stderr
    );
}

#[test]
fn an_unknown_jvm_without_frame_pointers_is_neither_whole_nor_named_nor_killed() {
    let Some(lab) = java_lab() else { return };
    let java = "java -Xrs -XX:+DisableAttachMechanism Shop 99999";

    let script = format!(
        "{UNKNOWN_JVM}; {java} & {UNTIL_READY}; $RECORD --pid $! -d 1s; sleep 0.2; cat /proc/$!/stat"
    );
    let recording = record_with_own_tmp(&lab, &script);

    for advice in [
        "start it with -XX:+PreserveFramePointer",
        "does not handle SIGQUIT",
    ] {
        assert!(recording.stderr.contains(advice), "{}", recording.stderr);
    }
    recording.assert_share(90.0, "marked", |it| it.contains(";[truncated];"));
    let (named, _) = recording.stderr.split_once("% named frames").unwrap();
    assert!(
        named.rsplit(' ').next().unwrap().parse::<f64>().unwrap() < 50.0,
        "{named}"
    );
    assert!(
        recording.stdout.contains("(java) S"),
        "{}",
        recording.stdout
    );
}

#[test]
fn a_perf_map_is_read_inside_a_container_up_to_its_half_written_line() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    lab.build("tiny_jit", &[]);

    for memory in ["anonymous", "memfd"] {
        let inside = format!("mount -t tmpfs tmp /tmp; exec ./tiny_jit {memory}");
        let container = [
            "unshare",
            "--pid",
            "--fork",
            "--mount-proc",
            "sh",
            "-ec",
            &inside,
        ];
        let recording = lab
            .record(&[&["--"], &container[..]].concat())
            .of_process("tiny_jit");

        recording.assert_whole_with(40.0, "main;generated one_[j];callback");
        recording.assert_whole_with(40.0, "main;[anonymous]_[j];callback");
    }
}

#[test]
fn a_perf_map_that_is_a_link_a_fifo_another_users_or_left_over_is_not_read() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    lab.build("tiny_jit", &[]);

    for how in ["symlink", "fifo", "foreign", "stale"] {
        let recording = record_with_own_tmp(&lab, &format!("$RECORD -- ./tiny_jit {how}"));

        recording.assert_whole_with(98.0, "main;[anonymous]_[j];callback");
        assert!(
            !recording.stderr.contains("did not answer"),
            "{how}: {}",
            recording.stderr
        );
    }
}

#[test]
fn the_perf_map_of_a_later_process_with_the_same_pid_is_not_read() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    lab.build("tiny_jit", &[]);
    let script = "unshare --pid --fork ./tiny_jit; sleep 0.1
                  sed s/one/later/ /tmp/perf-1.map > map; cat map > /tmp/perf-1.map";
    fs::write(lab.path("script"), script).unwrap();

    let recording = record_with_own_tmp(&lab, "$RECORD -- sh -e script").of_process("tiny_jit");

    recording.assert_whole_with(90.0, "callback");
    assert_eq!(recording.count_with("generated later_[j]"), 0);
}
