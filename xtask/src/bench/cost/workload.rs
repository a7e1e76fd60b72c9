//! The programs that are profiled. Each runs until it is ended.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::apt;
use crate::process::{self, target_dir, workspace_root};

pub const REDIS_SOCKET: &str = "redis.sock";

const PROGRAMS: [(&str, &str); 7] = [
    ("/usr/bin/python3", "python3"),
    ("redis-server", "redis-server"),
    ("make", "build-essential"),
    ("cc", "build-essential"),
    ("node", "nodejs"),
    ("javac", "default-jdk-headless"),
    ("go", "golang-go"),
];

/// Each target, and the command that makes it.
const BUILDS: [(&str, &str); 4] = [
    ("crowd", "cc -O2 -pthread crowd.c -o crowd"),
    ("Orders.class", "javac Orders.java"),
    ("orders", "go build -ldflags=-s -o orders orders.go"),
    (
        "recursion",
        "cc -O2 -fomit-frame-pointer recursion.c -o recursion",
    ),
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Workload {
    Python,
    Redis,
    Make,
    Node,
    Java,
    Go,
    Recursion,
}

impl Workload {
    /// Words without spaces, for [`folder`].
    pub fn command(self) -> &'static str {
        match self {
            Self::Python => "/usr/bin/python3 orders.py",
            Self::Redis => "redis-server redis.conf",
            Self::Make => "make -rs",
            Self::Node => "node orders.js",
            Self::Java => "java Orders",
            Self::Go => "./orders",
            Self::Recursion => "./recursion",
        }
    }

    /// With what other profilers need to name generated code.
    pub fn command_for_peers(self) -> &'static str {
        match self {
            Self::Node => {
                "node --perf-basic-prof --interpreted-frames-native-stack \
                 --no-logfile-per-isolate --logfile=/dev/null orders.js"
            }
            Self::Java => {
                "java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions \
                 -XX:+DumpPerfMapAtExit Orders"
            }
            _ => self.command(),
        }
    }

    pub fn process_name(self) -> &'static str {
        let program = self.command().split(' ').next().unwrap_or_default();
        program.rsplit('/').next().unwrap_or_default()
    }

    /// The client that keeps a server busy.
    pub fn start_load(self) -> Result<Option<Running>> {
        if self != Self::Redis {
            return Ok(None);
        }
        wait_for_socket(REDIS_SOCKET)?;
        let client = format!("redis-benchmark -s {REDIS_SOCKET} -l -q -P 8 -t set,get,lpush,lpop");
        Running::start(&mut command(&client)?).map(Some)
    }
}

/// Where the workloads run, and the profilers write.
pub fn folder() -> Result<PathBuf> {
    Ok(target_dir()?.join("bench-cost"))
}

/// A command of words without spaces, in [`folder`].
pub fn command(line: &str) -> Result<Command> {
    let mut words = line.split(' ');
    let mut command = in_folder(words.next().unwrap_or_default())?;
    command.args(words);
    Ok(command)
}

pub fn in_folder(program: impl AsRef<OsStr>) -> Result<Command> {
    let mut command = Command::new(program);
    command.current_dir(folder()?).stdin(Stdio::null());
    // Neither we nor the peers are to wait for a server.
    command.env_remove("DEBUGINFOD_URLS");
    Ok(command)
}

pub fn prepare() -> Result<()> {
    let missing = (PROGRAMS.iter()).filter(|(program, _)| !process::is_installed(program));
    apt::install(&Vec::from_iter(missing.map(|&(_, package)| package)))?;
    let folder = folder()?;
    fs::create_dir_all(&folder)?;
    let mut has_changed = false;
    for entry in fs::read_dir(workspace_root().join("xtask/src/bench/cost/programs"))? {
        let entry = entry?;
        let (source, copy) = (fs::read(entry.path())?, folder.join(entry.file_name()));
        has_changed |= fs::read(&copy).ok().as_ref() != Some(&source);
        fs::write(copy, source)?;
    }
    for (target, line) in BUILDS {
        if has_changed || !folder.join(target).exists() {
            process::run(&mut command(line)?)?;
        }
    }
    Ok(())
}

/// A process, which is killed with its children when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdout(Stdio::null()).process_group(0).spawn();
        child
            .map(Self)
            .with_context(|| format!("cannot start {command:?}"))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The id of a process that has been waited for may be another's by now.
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}

/// Node and Java leave one for the peers.
pub fn remove_perf_map(pid: u32) {
    let _ = fs::remove_file(format!("/tmp/perf-{pid}.map"));
}

pub fn wait_for_socket(name: &str) -> Result<()> {
    let path = folder()?.join(name);
    wait_for(name, || UnixStream::connect(&path).ok()).map(drop)
}

pub fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(30);
    while Instant::now() < deadline {
        if let Some(found) = find() {
            return Ok(found);
        }
        sleep(Duration::from_millis(50));
    }
    bail!(
        "{what} has not appeared; see the logs in {}",
        folder()?.display()
    )
}
