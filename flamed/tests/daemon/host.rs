//! A PID namespace in which a test starts flamed and the programs that it samples.

use std::{
    fs::{self, File},
    io::Read,
    os::{fd::AsFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use flame_testkit::{Live, live};
use rustix::{
    process::{Pid, Signal, kill_process},
    thread::{LinkNameSpaceType, move_into_link_name_space},
};
use serde_json::Value;
use tempfile::TempDir;

pub const FLAMED: &str = env!("CARGO_BIN_EXE_flamed");

pub struct Host {
    namespace: Process,
    folder: TempDir,
    _live: Option<Live>,
}

/// Killed when dropped.
pub struct Process(Child);

impl Host {
    /// `None` if the test, which also needs `programs`, cannot run here.
    pub fn new(programs: &[&str]) -> Option<Self> {
        let flamectl = flamectl();
        let always = ["cc", "unshare", "nsenter", flamectl.to_str().unwrap()];
        let live = live(&[&always, programs].concat())?;
        Some(Self::in_turn(Some(live)))
    }

    /// Another host in the same test.
    pub fn neighbour(&self) -> Self {
        Self::in_turn(None)
    }

    fn in_turn(_live: Option<Live>) -> Self {
        // The namespace ends with `cat`, and so with the test, however that ends.
        let mut unshare = Command::new("unshare");
        unshare.args(["--pid", "--fork", "--mount-proc", "--kill-child"]);
        unshare.args(["sh", "-c", "echo; exec cat"]);
        let mut namespace = Process::start(unshare.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let ready = namespace.0.stdout.as_mut().unwrap().read_exact(&mut [0]);
        ready.expect("unshare makes a PID namespace");
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        Self {
            namespace,
            folder,
            _live,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn socket(&self) -> PathBuf {
        self.path("flamed.sock")
    }

    /// Builds one of the C programs under the name `name`.
    pub fn build(&self, source: &str, name: &str) -> PathBuf {
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/daemon/programs");
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-g", "-fomit-frame-pointer", "-o"]);
        succeed(cc.arg(self.path(name)).arg(programs.join(source)));
        self.path(name)
    }

    /// Starts a direct child of the test inside the namespace.
    pub fn start(&self, command: &mut Command) -> Process {
        let namespace = File::open(self.namespace_file("pid_for_children")).unwrap();
        let enter_and_start = || {
            let kind = Some(LinkNameSpaceType::ProcessID);
            move_into_link_name_space(namespace.as_fd(), kind).unwrap();
            Process::start(command)
        };
        thread::scope(|scope| scope.spawn(enter_and_start).join().unwrap())
    }

    /// A command that sees the namespace's own `/proc`. It takes nsenter's flags, then a program.
    pub fn nsenter(&self) -> Command {
        let mut nsenter = Command::new("nsenter");
        nsenter.arg(format!("--mount={}", self.namespace_file("mnt")));
        nsenter.env("RUST_BACKTRACE", "1").env_remove("RUST_LOG");
        nsenter.env("FLAMED_SOCKET", self.socket());
        nsenter.env_remove("FLAMED_TOKEN");
        nsenter
    }

    pub fn flamed(&self, store: &str) -> Command {
        let mut flamed = self.nsenter();
        flamed.args([FLAMED, "--data-dir"]).arg(self.path(store));
        flamed
    }

    /// Starts flamed on the test's store, and waits until it answers.
    pub fn start_daemon(&self, args: &[&str]) -> Process {
        self.start_until_it_answers(self.flamed("store").args(args))
    }

    pub fn start_until_it_answers(&self, flamed: &mut Command) -> Process {
        let mut daemon = self.start(flamed);
        wait_until("flamed answers", || {
            assert_eq!(daemon.0.try_wait().unwrap(), None, "flamed ended");
            self.flamectl(&["status"])
                .output()
                .unwrap()
                .status
                .success()
        });
        daemon
    }

    /// Runs a command inside the namespace to its end.
    pub fn output(&self, command: &mut Command) -> Output {
        let (result, log) = (self.path("stdout"), self.path("stderr"));
        command.stdout(File::create(&result).unwrap());
        let status = self
            .start(command.stderr(File::create(&log).unwrap()))
            .wait();
        Output {
            status,
            stdout: fs::read(result).unwrap(),
            stderr: fs::read(log).unwrap(),
        }
    }

    pub fn flamectl(&self, args: &[&str]) -> Command {
        let mut command = Command::new(flamectl());
        command.args(args).env("FLAMED_SOCKET", self.socket());
        command.env("TZ", "UTC").env("RUST_BACKTRACE", "1");
        command
    }

    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&succeed(self.flamectl(args).arg("--json"))).unwrap()
    }

    /// Waits until the daemon has taken `count` samples, and returns how many it has.
    pub fn wait_for_samples(&self, count: u64) -> u64 {
        let mut samples = 0;
        wait_until("there are enough samples", || {
            samples = self.json(&["status"])["samples"].as_u64().unwrap();
            samples >= count
        });
        samples
    }

    fn namespace_file(&self, name: &str) -> String {
        format!("/proc/{}/ns/{name}", self.namespace.0.id())
    }
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn pid(&self) -> i32 {
        self.0.id() as i32
    }

    /// The pid that its own namespace sees.
    pub fn inner_pid(&self) -> i32 {
        let process = procfs::process::Process::new(self.0.id() as i32).unwrap();
        process.status().unwrap().nspid.unwrap().pop().unwrap()
    }

    pub fn cpu_seconds(&self) -> f64 {
        let process = procfs::process::Process::new(self.0.id() as i32).unwrap();
        let stat = process.stat().unwrap();
        (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn stop(self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub fn wait(mut self) -> ExitStatus {
        wait_until("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn flamectl() -> PathBuf {
    Path::new(FLAMED).with_file_name("flamectl")
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(200));
    }
}
