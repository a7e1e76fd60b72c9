//! Generated code: Node, Java, and a small JIT whose perf map is sound or not.

use std::fs;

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

fn node_lab() -> Option<Lab> {
    let lab = Lab::open(&["node", "unshare"])?;
    fs::copy(source("shop.js"), lab.path("shop.js")).unwrap();
    Some(lab)
}

fn java_lab() -> Option<Lab> {
    let lab = Lab::open(&["java", "javac", "unshare", "setpriv"])?;
    lab.run(&["javac", "-d", ".", &source("Shop.java")]);
    Some(lab)
}

const UNTIL_READY: &str = "until [ -e ready ]; do kill -0 $!; sleep 0.05; done";

#[track_caller]
fn assert_hot(recording: &Recording, function: &str, root: &str) {
    recording.assert_whole(98.0);
    recording.assert_share(90.0, function, |stack| {
        stack
            .split_once(&format!(";{function}_[j];"))
            .is_some_and(|(callers, _)| callers.contains(root))
    });
}

#[test]
fn node_is_given_its_flags_and_its_hot_function_is_named() {
    let Some(lab) = node_lab() else { return };

    let recording = record_with_own_tmp(&lab, "$RECORD -- node shop.js 8; ls . /tmp");

    assert_hot(&recording, "checksum (shop.js)", ";node::Start;");
    assert!(
        recording.stderr.contains("adding --perf-basic-prof"),
        "{}",
        recording.stderr
    );
    for litter in ["isolate-", "perf-"] {
        assert!(
            !recording.stdout.contains(litter),
            "left behind: {}",
            recording.stdout
        );
    }
}

#[test]
fn node_is_named_from_a_jitdump_alone() {
    let Some(lab) = node_lab() else { return };

    // Behind `env` it gets no flags from us. V8 buffers its dump until it exits.
    let recording = record_with_own_tmp(&lab, "$RECORD -- env node --perf-prof shop.js 2");

    recording.assert_whole_with(60.0, "checksum (shop.js)_[j]");
}

#[test]
fn a_node_without_the_flag_is_told_which_it_lacks() {
    let Some(lab) = node_lab() else { return };

    let script = format!("node shop.js 600 & {UNTIL_READY}; $RECORD --pid $! -d 1s");
    let recording = record_with_own_tmp(&lab, &script);

    recording.assert_whole_with(80.0, "[anonymous]_[j]");
    assert!(
        recording.stderr.contains("start it with --perf-basic-prof"),
        "{}",
        recording.stderr
    );
}

#[test]
fn java_is_given_its_flags_and_its_hot_method_is_named() {
    let Some(lab) = java_lab() else { return };

    let recording = record_with_own_tmp(&lab, "$RECORD -- java -XX:-Inline Shop 25");

    assert_hot(&recording, "Shop.checksum", ";JavaMain;");
    assert!(
        recording
            .stderr
            .contains("adding -XX:+PreserveFramePointer"),
        "{}",
        recording.stderr
    );
}

#[test]
fn another_users_jvm_in_a_container_is_asked_for_its_map_unless_that_is_declined() {
    let Some(lab) = java_lab() else { return };
    lab.run(&["chmod", "777", "."]);
    let java = "unshare --pid --fork --mount-proc sh -ec 'mount -t tmpfs tmp /tmp; \
        exec setpriv --reuid=4321 --regid=4321 --clear-groups \
        java -XX:+PreserveFramePointer -XX:-Inline Shop 99999'";
    let script =
        |flags| format!("rm -f ready; {java} & {UNTIL_READY}; $RECORD --pid $! -d 2s {flags}");

    let asked = record_with_own_tmp(&lab, &script(""));
    let declined = record_with_own_tmp(&lab, &script("--no-jvm-attach"));

    assert_hot(&asked, "Shop.checksum", ";JavaMain;");
    assert_eq!(asked.stdout, "", "the JVM printed a thread dump");
    assert_eq!(declined.count_with("Shop.checksum_[j]"), 0);
    assert!(
        declined.stderr.contains("Compiler.perfmap"),
        "{}",
        declined.stderr
    );
}

#[test]
fn a_jvm_without_frame_pointers_is_told_the_flag_and_one_without_a_handler_is_not_killed() {
    let Some(lab) = java_lab() else { return };
    let java = "java -Xrs -XX:+DisableAttachMechanism Shop 99999";

    let script =
        format!("{java} & {UNTIL_READY}; $RECORD --pid $! -d 1s; sleep 0.2; cat /proc/$!/stat");
    let recording = record_with_own_tmp(&lab, &script);

    for advice in [
        "start it with -XX:+PreserveFramePointer",
        "does not handle SIGQUIT",
    ] {
        assert!(recording.stderr.contains(advice), "{}", recording.stderr);
    }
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
