//! `flamectl record` through the daemon.

use std::fs::{self, File};

use rustix::process::Signal;

use crate::{
    host::{Host, Process, wait_until},
    operations::Cgroup,
    refusals::assert_refused,
    users::*,
};

const RECORD: &str = "flamectl record --no-inline --format folded -o -";

/// Starts a recording without an end, and returns once it samples. Its stacks go to `stacks`.
fn begin(host: &Host, user: &str, flags: &str) -> Process {
    let mut shell = host.shell(user, &format!("exec {RECORD} --sampler daemon {flags}"));
    shell.stdout(File::create(host.path("stacks")).unwrap());
    let recorder = host.start(shell.stderr(File::create(host.path("said")).unwrap()));
    wait_until("it samples", || read(host, "said").contains("Ctrl-C stops"));
    recorder
}

fn read(host: &Host, name: &str) -> String {
    fs::read_to_string(host.path(name)).unwrap()
}

fn let_it_work(spinner: &Process) {
    let enough = spinner.cpu_seconds() + 0.15;
    wait_until("it has worked", || spinner.cpu_seconds() >= enough);
}

#[test]
fn a_users_command_is_recorded_by_the_daemon_from_its_start() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let _daemon = host.start_daemon(&["--record-max-hz=999"]);
    let command = "bash -c 'ulimit -t 1; spinner own; exit 7'";
    // In a container, where the command's pid is not the one that the daemon knows.
    let unshare = "unshare --pid --fork --mount-proc";
    let output = host.run_as(
        ROOT,
        &format!("{unshare} setpriv {USER} {RECORD} -- {command}"),
    );

    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(7), "{said}");
    assert!(said.contains("with the daemon at 999 Hz"), "{said}");
    let stacks = String::from_utf8(output.stdout).unwrap();
    assert!(
        stacks.contains(";main;own_work") && !stacks.contains("_[k]"),
        "{stacks}"
    );
    let weight = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    let samples: u64 = stacks.lines().map(weight).sum();
    assert!(samples > 500, "{samples} samples of a second of CPU time");
    assert!(
        said.replace(',', "")
            .contains(&format!("\n{samples} samples in")),
        "{said}"
    );

    let doctor = host.stdout_of(USER, "flamectl doctor");
    assert!(doctor.ends_with("record would sample with the daemon\n"));

    let through_daemon = format!("{RECORD} --sampler daemon");
    let too_fast = host.run_as(USER, &format!("{through_daemon} -F 1000 -- touch ran"));
    assert_refused(too_fast, &["limit of 999"]);
    assert!(!host.path("home/ran").exists());
    let next_best = host
        .run_as(USER, &format!("{RECORD} -F 1000 -- true"))
        .stderr;
    let said = String::from_utf8(next_best).unwrap();
    assert!(
        said.starts_with("not using the daemon: ") && said.contains("perf"),
        "{said}"
    );
    let missing = host.run_as(ROOT, &format!("{through_daemon} -- ./absent"));
    assert_refused(missing, &["cannot start `./absent`", "No such file"]);
}

#[test]
fn a_user_records_only_their_own_and_ctrl_c_writes_the_profile() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let _daemon = host.start_daemon(&[]);
    let spinners = [
        host.spin(USER, "own"),
        host.spin(OTHER_USER, "other"),
        host.spin(USER, "undumpable"),
        host.spin(USER_UNDER_SUDO, "other"),
    ];
    for foreign in &spinners[1..] {
        let script = format!("{RECORD} --sampler daemon --pid {}", foreign.inner_pid());
        assert_refused(host.run_as(USER, &script), &["not your own", "sudo"]);
    }
    for (viewer, kinds_of_work, sees_kernel) in [(USER, 1, false), (MEMBER, 3, true)] {
        let recorder = begin(&host, viewer, "--all");
        spinners[..3].iter().for_each(let_it_work);

        assert!(
            recorder.stop(Signal::INT).success(),
            "{}",
            read(&host, "said")
        );

        let stacks = read(&host, "stacks");
        assert_eq!(work_in(&stacks).len(), kinds_of_work, "{stacks}");
        assert!(stacks.contains("own_work"));
        assert_eq!(stacks.contains("_[k]"), sees_kernel);
    }
}

#[test]
fn a_recording_ends_with_its_process_its_client_or_its_daemon() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let daemon = host.start_logging_json(&mut host.flamed("store"));
    let spinner = host.spin(USER, "own");
    let target = format!("--pid {}", spinner.inner_pid());

    begin(&host, USER, &target).stop(Signal::KILL);
    host.logged("recording ended");

    let recorder = begin(&host, USER, &target);
    let_it_work(&spinner);
    drop(spinner);
    assert!(recorder.wait().success());
    assert_eq!(work_in(&read(&host, "stacks")), ["own_work"]);

    let recorder = begin(&host, USER, "-- sleep 600");
    assert!(daemon.stop(Signal::TERM).success());
    assert_eq!(recorder.wait().code(), Some(1));
    let said = read(&host, "said");
    assert!(
        said.contains("ending `sleep`") && said.contains("check that it is running"),
        "{said}"
    );
}

#[test]
fn a_cgroup_is_recorded_within_the_daemons_own() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let cgroup = Cgroup::create();
    let (inside, outside) = (host.spin(ROOT, "own"), host.spin(ROOT, "other"));
    cgroup.add(&host, &inside);
    let _daemon = host.start_daemon(&["--cgroup", cgroup.0.to_str().unwrap()]);
    let name = cgroup.0.file_name().unwrap().display();

    for target in [&format!("--cgroup /{name}/shop.service"), "--all"] {
        let recorder = begin(&host, ROOT, target);
        let_it_work(&inside);
        assert!(recorder.stop(Signal::INT).success());
        assert_eq!(work_in(&read(&host, "stacks")), ["own_work"]);
    }
    for (target, reason) in [
        ("--cgroup /", "samples only the cgroup"),
        (
            &format!("--pid {}", outside.inner_pid()),
            "samples only the cgroup",
        ),
        (&format!("--cgroup /{name}/.."), "not a version 2 cgroup"),
    ] {
        let script = format!("{RECORD} --sampler daemon {target}");
        assert_refused(host.run_as(ROOT, &script), &[reason]);
    }
}

/// The sum of the folded stacks that hold `frame`.
fn weight_with(stacks: &str, frame: &str) -> u64 {
    let lines = stacks.lines().filter(|line| line.contains(frame));
    lines
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        .sum()
}

#[test]
fn a_user_gets_waits_and_events_without_the_kernel_and_no_allocations() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let _daemon = host.start_daemon(&["--record-max-hz=999"]);
    let record = format!("{RECORD} --sampler daemon");

    let wall = host.stdout_of(USER, &format!("{record} --mode wall -- sleep 2"));
    let asleep = weight_with(&wall, "nanosleep;[waiting] ");
    assert!((1_990_000..3_000_000).contains(&asleep), "{wall}");
    assert!(!wall.contains("_[k]"), "{wall}");

    let sleeper = host.start(&mut host.shell(USER, "exec sleep 600"));
    let place = format!("cat /proc/{}/stack", sleeper.inner_pid());
    wait_until("it sleeps", || {
        host.stdout_of(ROOT, &place).contains("nanosleep")
    });
    let flags = format!("--mode offcpu -d 1s --pid {}", sleeper.inner_pid());
    let output = host.run_as(USER, &format!("{record} {flags}"));
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.success() && !said.contains("\n0 samples"),
        "{said}"
    );
    let waits = String::from_utf8(output.stdout).unwrap();
    assert!(weight_with(&waits, "sleep") > 500_000, "{waits}");

    // 25,600 faults are far over the budget, so the total is an estimate from fewer samples.
    let flags = "--event page-faults";
    let work = "dd if=/dev/zero of=/dev/null bs=100M count=1";
    let output = host.run_as(USER, &format!("{record} {flags} -- {work}"));
    let faults = weight_with(&String::from_utf8(output.stdout).unwrap(), ";read ");
    assert!((20_000..32_000).contains(&faults), "{faults}");
    let said = String::from_utf8(output.stderr).unwrap().replace(',', "");
    let (before, _) = said.split_once(" samples in").unwrap();
    let samples: u64 = before.lines().last().unwrap().parse().unwrap();
    assert!(samples < faults / 2, "{said}");

    let too_often = format!("{record} --event cycles --period 100000 -- true");
    assert_refused(host.run_as(USER, &too_often), &["limit of 999", "5005005"]);
    let alloc = format!("{record} --mode alloc -- dd if=/dev/zero of=/dev/null bs=1M count=1");
    let refusal = host.run_as(USER, &alloc);
    let said = String::from_utf8(refusal.stderr).unwrap();
    assert!(
        !refusal.status.success() && said.contains("group flamed"),
        "{said}"
    );
    let bytes = weight_with(&host.stdout_of(MEMBER, &alloc), "dd;");
    assert!((1 << 20..4 << 20).contains(&bytes), "{bytes}");
}
