//! The workloads.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Rig;

/// One way in which a host can be heavy. Each has a size, to which its work is proportional.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// So many processes at once.
    Processes,
    /// So many threads at once in one process.
    Threads,
    /// So many distinct binaries, each written, run and deleted.
    Binaries,
    /// So many programs started a second, for ten seconds.
    Execs,
    /// A compiler: GCC's `cc1` at size 1, and else rustc, whose libraries are ten times as large.
    LargeBinary,
    /// A JIT whose perf map has so many lines.
    PerfMap,
    /// So many milliseconds in deep stacks that never repeat.
    NewStacks,
}

impl Case {
    /// Every case.
    pub const ALL: [Self; 7] = [
        Self::Processes,
        Self::Threads,
        Self::Binaries,
        Self::Execs,
        Self::LargeBinary,
        Self::PerfMap,
        Self::NewStacks,
    ];

    /// The size on an ordinary busy host.
    pub fn usual_size(self) -> u32 {
        match self {
            Self::Processes => 500,
            Self::Threads | Self::NewStacks => 1000,
            Self::Binaries => 200,
            Self::Execs => 50,
            Self::LargeBinary => 1,
            Self::PerfMap => 100_000,
        }
    }

    /// The rate to sample it at. A high one hits most processes, binaries and functions, as many
    /// CPUs would. A low one lets process events queue up, as the daemon's default does.
    pub fn hz(self) -> u32 {
        match self {
            Self::Threads | Self::Execs => 97,
            _ => 997,
        }
    }

    /// The name of its program in the rig's folder.
    pub fn name(self) -> &'static str {
        self.source().0
    }

    /// Writes its program into the rig's folder. This is not sampled.
    pub fn build(self, rig: &Rig) -> Result<()> {
        let (name, source) = self.source();
        if self == Self::LargeBinary {
            fs::write(rig.path(name), source)?;
            return Ok(fs::set_permissions(
                rig.path(name),
                PermissionsExt::from_mode(0o755),
            )?);
        }
        let file = format!("{name}.c");
        fs::write(rig.path(&file), source)?;
        fs::write(rig.path("work.h"), include_str!("programs/work.h"))?;
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-fomit-frame-pointer", "-pthread", "-o", name, &file]);
        succeed(cc.current_dir(rig.path(".")))
    }

    /// The command that runs what [`Case::build`] made.
    pub fn command(self, rig: &Rig, size: u32) -> Command {
        let mut command = rig.load(format!("./{}", self.name()));
        command.arg(size.to_string());
        command
    }

    /// Runs that command to its end.
    pub fn run(self, rig: &Rig, size: u32) -> Result<()> {
        succeed(&mut self.command(rig, size))
    }

    fn source(self) -> (&'static str, &'static str) {
        match self {
            Self::Processes => ("processes", include_str!("programs/processes.c")),
            Self::Threads => ("threads", include_str!("programs/threads.c")),
            Self::Binaries => ("binaries", include_str!("programs/binaries.c")),
            Self::Execs => ("execs", include_str!("programs/execs.c")),
            Self::LargeBinary => ("large-binary", include_str!("programs/large-binary.sh")),
            Self::PerfMap => ("perf-map", include_str!("programs/perf-map.c")),
            Self::NewStacks => ("new-stacks", include_str!("programs/new-stacks.c")),
        }
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status()?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}
