//! What each way of choosing a target samples, and how a recording ends.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::lab::{FLAMECTL, Lab, stderr, wait_until};
use crate::recording::Recording;

/// A `flamectl record` that has said that it samples.
pub struct Sampling {
    pub process: Child,
    said: String,
    rest: BufReader<std::process::ChildStderr>,
}

impl Sampling {
    pub fn start(recorder: &mut Command) -> Self {
        let mut process = recorder
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .unwrap();
        let (mut rest, mut said) = (
            BufReader::new(process.stderr.take().unwrap()),
            String::new(),
        );
        while !said.contains("sampling ") {
            assert_ne!(rest.read_line(&mut said).unwrap(), 0, "{said}");
        }
        Self {
            process,
            said,
            rest,
        }
    }

    pub fn finish(mut self) -> Output {
        self.rest.read_to_string(&mut self.said).unwrap();
        Output {
            stderr: self.said.into(),
            ..self.process.wait_with_output().unwrap()
        }
    }
}

pub fn assert_whole_family(recording: &Recording) {
    for function in ["in_thread", "in_old_child", "in_new_child", "in_orphan"] {
        let samples = recording.count_with(function);
        assert!(
            (200..450).contains(&samples),
            "{function} has {samples} samples"
        );
    }
    assert_eq!(
        recording.count_with("seventy"),
        0,
        "a bystander was sampled"
    );
    recording.assert_whole(99.0);
}

fn wait_for_cpu_time(pid: &str) {
    let nanoseconds = || {
        let times = fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap();
        times.split(' ').next().unwrap().parse::<u64>().unwrap()
    };
    let before = nanoseconds();
    wait_until("the program has run", || {
        nanoseconds() > before + 300_000_000
    });
}

#[test]
fn a_command_is_sampled_with_its_threads_and_descendants_and_nothing_else() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("family", &[]);
    lab.build("split", &[]);
    let _bystander = lab.start(&["./split", "60"]);

    let recording = lab.record(&["--group-by", "comm,thread", "--", "./family"]);

    assert_whole_family(&recording);
    assert_eq!(recording.count(|stack| !stack.starts_with(";family;")), 0);
    assert!(recording.count_with("family;helper") >= 200);
}

#[test]
fn a_pid_is_sampled_with_its_old_and_new_descendants_until_it_ends() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("family", &[]);
    lab.build("split", &[]);
    let _bystander = lab.start(&["./split", "60"]);
    let family = lab.start(&["./family", "wait"]);
    wait_until("the first child exists", || lab.path("ready").exists());

    let sampling = Sampling::start(&mut lab.recorder(&["--pid", &family.pid()]));
    fs::write(lab.path("go"), "").unwrap();

    assert_whole_family(&lab.read(&sampling.finish()));
}

#[test]
fn all_samples_its_own_and_nested_pid_namespaces_under_its_own_pids() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    lab.build("split", &[]);
    for copy in ["outside", "nested"] {
        fs::copy(lab.path("split"), lab.path(copy)).unwrap();
    }
    let _outside = lab.start(&["./outside", "60"]);

    let recording = lab.record_in_namespace(
        "./split 60 & echo $!; unshare --pid --fork ./nested 60 & $RECORD --all -d 2s --group-by pid",
    );

    let is_of = |name: &str, stack: &str| stack.split(';').nth(1).unwrap().contains(name);
    assert_eq!(recording.count(|stack| is_of("outside", stack)), 0);
    for name in ["split", "nested"] {
        assert!(recording.count(|it| is_of(name, it) && it.contains(";main;round_of_work;")) > 100);
    }
    let (split, _) = recording
        .stacks
        .iter()
        .find(|(stack, _)| is_of("split", stack))
        .unwrap();
    let root = split.split(';').nth(1).unwrap();
    let pid = String::from_iter(root.chars().filter(char::is_ascii_digit));
    assert_eq!(pid, recording.stdout.trim());
}

/// A version 2 cgroup of the test's own, with one child.
pub struct Cgroup {
    pub folder: PathBuf,
    pub child: PathBuf,
}

impl Cgroup {
    pub fn create(child: &str) -> Self {
        let mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
        let mount = mounts
            .iter()
            .find(|it| it.join("cgroup.controllers").exists())
            .unwrap();
        let folder = mount.join(format!("flamed-test-{}", std::process::id()));
        let child = folder.join(child);
        fs::create_dir_all(&child).unwrap();
        Self { folder, child }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for folder in self
            .child
            .ancestors()
            .take_while(|it| it.starts_with(&self.folder))
        {
            let _ = fs::remove_dir(folder);
        }
    }
}

#[test]
fn a_cgroup_is_sampled_with_those_below_it_and_labels_its_stacks() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("split", &[]);
    let cgroup = Cgroup::create("shop.service");
    let (inside, _outside) = (lab.start(&["./split", "60"]), lab.start(&["./split", "60"]));
    fs::write(cgroup.child.join("cgroup.procs"), inside.pid()).unwrap();
    let name = format!("/{}", cgroup.folder.file_name().unwrap().display());

    for path in [cgroup.folder.to_str().unwrap(), &name] {
        let recording = lab.record(&["--cgroup", path, "-d", "1s", "--group-by", "cgroup"]);

        let root = format!(";{name}/shop.service;");
        recording.assert_share(100.0, "in the cgroup", |stack| stack.starts_with(&root));
        recording.assert_whole_with(99.0, "main");
    }
}

#[test]
fn ctrl_c_still_writes_the_profile() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("split", &[]);
    let sampling =
        Sampling::start(&mut lab.recorder(&["--", "sh", "-c", "echo $$ >pid; exec ./split 60"]));
    let pid = || fs::read_to_string(lab.path("pid")).unwrap_or_default();
    wait_until("the command has started", || pid().ends_with('\n'));
    wait_for_cpu_time(pid().trim());

    kill_process_group(Pid::from_child(&sampling.process), Signal::INT).unwrap();

    let recording = lab.read(&sampling.finish());
    recording.assert_whole_with(95.0, "main;round_of_work");
    assert!(
        recording.stderr.contains("% whole stacks, "),
        "{}",
        recording.stderr
    );
}

#[test]
fn sigterm_writes_the_profile_and_leaves_a_process_that_was_not_ours() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("split", &[]);
    let mut program = lab.start(&["./split", "60"]);
    let sampling = Sampling::start(&mut lab.recorder(&["--pid", &program.pid()]));
    wait_for_cpu_time(&program.pid());

    kill_process(Pid::from_child(&sampling.process), Signal::TERM).unwrap();

    lab.read(&sampling.finish())
        .assert_whole_with(99.0, "main;round_of_work");
    assert!(program.0.try_wait().unwrap().is_none());
}

#[test]
fn a_duration_ends_the_command_and_the_default_output_is_a_picture() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("split", &[]);

    let printed = lab.run(&[FLAMECTL, "record", "-d", "1", "--", "./split", "60"]);

    assert_eq!(printed, "", "the command ran to its end");
    assert!(
        fs::read_to_string(lab.path("flame.svg"))
            .unwrap()
            .contains("seventy")
    );
}

#[test]
fn a_command_that_reports_our_own_signal_has_not_failed() {
    let Some(lab) = Lab::open(&[]) else { return };
    let script = "trap 'exit 143' TERM; while :; do :; done";

    let recording = lab.record(&["-d", "1", "--", "sh", "-c", script]);

    assert!(
        recording.stderr.contains("with SIGTERM"),
        "{}",
        recording.stderr
    );
}

#[test]
fn the_commands_exit_status_and_limits_are_its_own() {
    let Some(lab) = Lab::open(&["prlimit"]) else {
        return;
    };
    for (script, status) in [("exit 7", 7), ("kill -KILL $$", 137), ("true", 0)] {
        let output = lab.recorder(&["--", "sh", "-c", script]).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{}", stderr(&output));
    }
    let limited = [
        "prlimit",
        "--nofile=999:",
        FLAMECTL,
        "record",
        "--",
        "sh",
        "-c",
        "ulimit -n",
    ];
    assert_eq!(lab.run(&limited), "999\n");
}
