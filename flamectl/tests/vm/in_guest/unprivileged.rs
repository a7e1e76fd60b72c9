//! Users other than root.

use std::fs;
use std::process::Command;

use crate::guest::{self, HZ, User};
use crate::lab::{FLAMECTL, PROFILE, stderr};

const USER: User = User::plain(1000);
const STRANGER: User = User::plain(1001);

fn sysctl(level: i32, needed: i32) -> String {
    format!(
        "no permission to use perf events, as kernel.perf_event_paranoid is {level}; run `sudo \
         sysctl kernel.perf_event_paranoid={needed}`, or run as root (with sudo)"
    )
}

#[track_caller]
fn assert_refused(mut command: Command, advice: &str) {
    let output = command.output().unwrap();
    assert_eq!(stderr(&output), format!("error: {advice}\n"));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn a_user_records_a_command_and_a_pid_at_paranoia_2() {
    let lab = guest::open();
    guest::set_paranoia(2);

    let command = USER.recorder(&lab, &["--", "split", "3"]).output();
    let command = lab.read(&command.unwrap());
    let program = USER.start(&lab, &["split", "600"]);
    let arguments = ["--pid", &program.pid(), "-d6s", "--uid=1000"];
    let pid = lab.read(&USER.recorder(&lab, &arguments).output().unwrap());

    for recording in [command, pid] {
        let said = Vec::from_iter(recording.stderr.lines());
        assert!(said[0].starts_with("falling back to perf events: no permission"));
        assert!(said[1].starts_with("time in the kernel is left out; "));
        assert!(said[2].contains(" with perf events "), "{said:?}");
        recording.assert_whole(98.0);
        recording.assert_whole_with(50.0, "main;round_of_work");
        assert_eq!(recording.count(|stack| stack.contains("_[k]")), 0);
    }
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn a_user_gets_kernel_frames_at_paranoia_1_with_no_locked_memory_of_their_own() {
    let lab = guest::open();
    guest::set_paranoia(1);
    let record = format!("{FLAMECTL} record {HZ} -o {PROFILE}");
    let script = format!("ulimit -l 0; {record} -- sh -c 'reader; reader; reader; reader'");

    let recording = lab.read(&USER.command(&lab, &["sh", "-c", &script]).output().unwrap());

    assert!(!recording.stderr.contains("left out"));
    assert!(recording.stderr.contains("only 32 KiB of each stack"));
    let in_both = |it: &str| it.contains(";main;read_zeros;") && it.contains(";vfs_read_[k];");
    assert!(recording.count(in_both) >= 30, "{}", recording.stderr);
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn what_a_user_may_not_record_is_refused_with_the_remedy() {
    let lab = guest::open();
    let other = STRANGER.start(&lab, &["sleep", "600"]);
    let foreign = format!(
        "process {} is another user's, or has made itself undumpable; sample it as root (with sudo)",
        other.pid()
    );

    assert_refused(USER.recorder(&lab, &["--", "true"]), &sysctl(3, 2));
    guest::set_paranoia(2);
    assert_refused(USER.recorder(&lab, &["--all"]), &sysctl(2, 0));
    assert_refused(USER.recorder(&lab, &["--pid", &other.pid()]), &foreign);
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn doctor_fails_for_a_user_until_its_advice_is_taken() {
    let lab = guest::open();
    let examine = || {
        let output = USER.command(&lab, &[FLAMECTL, "doctor"]).output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        println!("{report}");
        (output.status.code(), report)
    };

    let (status, report) = examine();
    assert_eq!(status, Some(1));
    assert!(report.contains("LACKS privileges") && report.contains("LACKS perf_event_paranoid"));
    assert!(report.contains("note  kernel symbols       hidden"));
    assert!(report.contains("sudo sysctl kernel.perf_event_paranoid=2"));

    guest::set_paranoia(2);
    let (status, report) = examine();
    assert_eq!(status, Some(0));
    assert!(report.ends_with("record would sample with perf events\n"));
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn the_capabilities_that_the_refusal_names_suffice() {
    let lab = guest::open();
    let refusal = USER.recorder(&lab, &["--sampler=ebpf", "--all"]).output();
    let refusal = stderr(&refusal.unwrap()).to_lowercase();
    let named = refusal.split([' ', ',', '\n']);
    let named = named.filter_map(|word| Some(format!("+{}", word.strip_prefix("cap_")?)));
    let capable = User {
        capabilities: Vec::from_iter(named).join(",").leak(),
        ..USER
    };
    // Nobody but its owner may read this program.
    fs::copy("/usr/local/bin/split", lab.path("secret")).unwrap();
    lab.run(&["sh", "-c", "chown 1001 secret && chmod 700 secret"]);
    let secret = STRANGER.start(&lab, &["./secret", "600"]);
    fs::create_dir("/sys/fs/cgroup/secret").unwrap();
    fs::write("/sys/fs/cgroup/secret/cgroup.procs", secret.pid()).unwrap();
    assert_refused(capable.recorder(&lab, &["--all"]), &sysctl(3, 2));
    guest::set_paranoia(2);

    let arguments = ["--pid", &secret.pid(), "-d6s", "--group-by=cgroup"];
    let recording = lab.read(&capable.recorder(&lab, &arguments).output().unwrap());

    assert!(recording.stderr.contains(" with eBPF "));
    recording.assert_whole_with(98.0, "main;round_of_work");
    recording.assert_whole_with(98.0, "/secret");

    let in_kernel = ["--", "sh", "-c", "reader; reader; reader; reader"];
    let recording = lab.read(&capable.recorder(&lab, &in_kernel).output().unwrap());

    assert!(recording.stderr.contains(" with eBPF "));
    assert!(recording.count_with("vfs_read_[k]") >= 30);
}
