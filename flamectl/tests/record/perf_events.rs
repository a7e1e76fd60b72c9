//! The sampler without eBPF, as root. The tests in QEMU run it without privileges.

use std::fs;

use flame_testkit::Ticks;

use crate::lab::{FLAMECTL, Lab, PROFILE, source, wait_until};
use crate::recording::assert_near;
use crate::targets::{Cgroup, Sampling, assert_whole_family};

const PERF: &str = "--sampler=perf";

#[test]
fn a_program_without_frame_pointers_is_measured_70_20_10_and_in_total() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("split", &[]);
    let ticks = Ticks::watch(999);

    let recording = lab.record(&[PERF, "--", "./split", "4"]);

    assert!(
        recording
            .stderr
            .starts_with("sampling `./split` with perf events")
    );
    recording.assert_whole_with(98.0, "main;round_of_work");
    for (function, expected) in [("seventy", 70.0), ("twenty", 20.0), ("ten", 10.0)] {
        let measured = recording.percent_with(&format!("round_of_work;{function}"));
        println!("{function}: {measured:.2}%");
        assert!((measured - expected).abs() <= 3.0, "{function}: {measured}");
    }
    let samples = recording.samples() + recording.lost_samples();
    ticks.assert_near(samples, recording.stdout.trim().parse().unwrap(), 3.0);
}

#[test]
fn stacks_of_debians_python_reach_their_root() {
    let Some(lab) = Lab::open(&["/usr/bin/python3"]) else {
        return;
    };

    let recording = lab.record(&[PERF, "--", "/usr/bin/python3", &source("service.py")]);

    recording.assert_whole(98.0);
    recording.assert_whole_with(95.0, "Py_RunMain");
}

#[test]
fn a_sample_in_a_system_call_has_user_and_then_kernel_frames() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("reader", &[]);

    let recording = lab.record(&[PERF, "--", "./reader"]);

    recording.assert_share(95.0, "user and kernel", |stack| {
        let (root, below) = stack.split_once(";main;read_zeros;").unwrap_or_default();
        root.starts_with(";reader;_start;") && below.contains(";vfs_read_[k];")
    });
}

#[test]
fn epilogues_are_walked_and_a_stack_deeper_than_the_copy_is_marked() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("tall", &["-fno-omit-frame-pointer"]);

    let fitting = lab.record(&[PERF, "--", "./tall", "50"]);
    let too_deep = lab.record(&[PERF, "--", "./tall", "100"]);

    fitting.assert_whole_with(98.0, &format!("main;{}", ["descend"; 50].join(";")));
    let cut = format!(";tall;[truncated];{}", "descend;".repeat(55));
    (too_deep.between_start_and_exit()).assert_share(98.0, "cut", |stack| stack.starts_with(&cut));
}

#[test]
fn a_command_is_sampled_with_its_threads_and_descendants_under_their_names() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("family", &[]);
    lab.build("split", &[]);
    let _bystander = lab.start(&["./split", "60"]);

    let by_thread = "--group-by=comm,thread";
    let recording = lab.record(&[PERF, by_thread, "--", "sh", "-c", "./family; true"]);

    assert_whole_family(&recording);
    recording.assert_share(99.0, "renamed", |stack| stack.starts_with(";family;"));
    assert!(recording.count_with("family;helper") >= 200);
    assert_eq!(recording.count_with("flamectl"), 0);
}

#[test]
fn a_pid_is_sampled_with_its_old_and_new_descendants_until_it_ends() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("family", &[]);
    lab.build("split", &[]);
    let _bystander = lab.start(&["./split", "60"]);
    let family = lab.start(&["./family", "wait"]);
    wait_until("the first child exists", || lab.path("ready").exists());

    let sampling = Sampling::start(&mut lab.recorder(&[PERF, "--pid", &family.pid()]));
    fs::write(lab.path("go"), "").unwrap();

    assert_whole_family(&lab.read(&sampling.finish()));
}

#[test]
fn a_cgroup_is_sampled_with_those_below_it_and_labels_its_stacks() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("split", &[]);
    let cgroup = Cgroup::create("shop.service");
    let (inside, _outside) = (lab.start(&["./split", "60"]), lab.start(&["./split", "60"]));
    fs::write(cgroup.child.join("cgroup.procs"), inside.pid()).unwrap();
    let name = format!("/{}", cgroup.folder.file_name().unwrap().display());

    let by_cgroup = "--group-by=cgroup";
    let recording = lab.record(&[PERF, "--cgroup", &name, "-d2s", by_cgroup, "--uid=0"]);

    let root = format!(";{name}/shop.service;");
    recording.assert_share(100.0, "in the cgroup", |stack| stack.starts_with(&root));
    recording.assert_whole_with(98.0, "main");
}

#[test]
fn samples_that_overflow_the_buffer_are_counted_to_the_last() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("split", &[]);
    let ticks = Ticks::watch(999);

    let script = "kill -STOP $PPID; ./split 2; (sleep 0.2; kill -CONT $PPID) &";
    let recording = lab.record(&[PERF, "--", "sh", "-c", script]);

    let (kept, lost) = (recording.samples(), recording.lost_samples());
    assert!(lost > 500, "{}", recording.stderr);
    ticks.assert_near(kept + lost, recording.stdout.trim().parse().unwrap(), 5.0);
}

#[test]
fn threads_get_their_own_timers_back_when_process_events_are_lost() {
    let Some(lab) = Lab::open(&["unshare", "taskset"]) else {
        return;
    };
    lab.build("paced", &[]);
    // The second storm overflows the side band, after the first has brought the CPUs' timers.
    // Its CPU gets no further record, with which the kernel would tell of the loss.
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpus =
        Vec::from_iter((0..rustix::thread::CpuSet::MAX_CPU).filter(|&it| allowed.is_set(it)));
    let (quiet, other) = (cpus[0], cpus[cpus.len() - 1]);
    let script = format!(
        "./paced threads 400 500; sleep 0.2; taskset -cp {other} $$ >/dev/null
        kill -STOP $PPID; taskset -c {quiet} ./paced threads 0 10000; kill -CONT $PPID; sleep 0.5
        ./paced halves 1000 1000"
    );
    fs::write(lab.path("script"), script).unwrap();

    let recording = lab.record_in_namespace(&format!("$RECORD {PERF} -- sh -e script; exit"));

    assert!(
        recording.stderr.contains("process events"),
        "{}",
        recording.stderr
    );
    assert_near("afterwards", recording.count_with("halves"), 1000, 20.0);
}

#[test]
fn record_falls_back_and_says_why() {
    let Some(lab) = Lab::open(&["unshare", "mount"]) else {
        return;
    };
    lab.build("split", &[]);
    let mut old_kernel = lab.on_an_old_kernel();
    old_kernel.args([FLAMECTL, "record", "-o", PROFILE]);

    let recording = lab.read(&old_kernel.args(["--", "./split", "0.5"]).output().unwrap());

    let said = Vec::from_iter(recording.stderr.lines());
    assert!(
        said[0].starts_with("falling back to perf events: Linux ")
            && said[0].contains(" is too old ")
    );
    assert!(said[1].contains("with perf events"), "{said:?}");
    recording.assert_whole_with(95.0, "main;round_of_work");
}

#[test]
fn a_command_keeps_its_exit_status_and_one_that_cannot_start_is_named() {
    let Some(lab) = Lab::open(&[]) else { return };
    let run = |command: &[&str]| lab.recorder(&[PERF, "--"]).args(command).output().unwrap();

    assert_eq!(run(&["sh", "-c", "exit 7"]).status.code(), Some(7));
    let said = crate::lab::stderr(&run(&["./missing"]));
    assert!(said.contains("cannot start `./missing`: No such"), "{said}");
}
