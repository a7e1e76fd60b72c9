//! How each profiler is installed and run.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use shell_words::quote;

use super::workload::Workload;
use crate::bench::programs;
use crate::process::{self, cargo, target_dir};
use crate::{apt, conda};

const PROFILE_BEE: &str = "profile-bee@0.3.13";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Profiler {
    Flamectl,
    Perf,
    FlamectlNoInline,
    PerfNoInline,
    ProfileBee,
    Bpftrace,
    PySpy,
}

/// Shell commands.
pub struct Steps {
    /// Starts the workload and samples it at 999 Hz.
    pub record: String,
    /// Makes the output, unless `record` has.
    pub draw: Option<String>,
}

impl Profiler {
    pub fn install(self) -> Result<()> {
        match self {
            Self::Perf | Self::PerfNoInline => {
                if !process::is_installed("perf") {
                    apt::install(&["linux-perf"])?;
                }
                programs::inferno("inferno-flamegraph").map(drop)
            }
            Self::ProfileBee if !peers()?.join("bin/probee").exists() => {
                let mut install = cargo();
                install.args(["install", "--locked", "--no-default-features", PROFILE_BEE]);
                process::run(install.arg("--root").arg(peers()?))
            }
            Self::Bpftrace if !process::is_installed("bpftrace") => apt::install(&["bpftrace"]),
            Self::PySpy => conda::install(&peers()?.join("py-spy"), "py-spy", "py-spy"),
            _ => Ok(()),
        }
    }

    pub fn can_record(self, workload: Workload) -> bool {
        match self {
            Self::PySpy => workload == Workload::Python,
            // Their filters pass one pid, and not its children.
            Self::ProfileBee | Self::Bpftrace => workload != Workload::Make,
            _ => true,
        }
    }

    /// It finds no frames in a process that has ended, so it ends first, on a timer of its own.
    pub fn needs_living_workload(self) -> bool {
        self == Self::ProfileBee
    }

    pub fn steps(self, workload: Workload, length: Duration, output: &str) -> Result<Steps> {
        let text = |path: PathBuf| quote(&path.to_string_lossy()).into_owned();
        let flamectl = text(target_dir()?.join("release/flamectl"));
        let peers = text(peers()?);
        let command = match self {
            Self::Flamectl | Self::FlamectlNoInline => workload.command(),
            _ => workload.command_for_peers(),
        };
        let inline = match self {
            Self::FlamectlNoInline | Self::PerfNoInline => "--no-inline",
            _ => "",
        };
        let (record, draw) = match self {
            Self::Flamectl | Self::FlamectlNoInline => (
                format!(
                    "{flamectl} record --sampler ebpf -F 999 {inline} -o {output} -- {command}"
                ),
                None,
            ),
            Self::Perf | Self::PerfNoInline => (
                format!(
                    "perf record -e cpu-clock -F 999 --call-graph dwarf -o perf.data -- {command}"
                ),
                Some(format!(
                    "perf script {inline} -i perf.data | {peers}/bin/inferno-collapse-perf | \
                     {peers}/bin/inferno-flamegraph >{output}; rm perf.data"
                )),
            ),
            // With any other target it starts by sampling the whole host.
            Self::ProfileBee => (
                format!(
                    "{peers}/bin/probee --self-profile --dwarf -f 999 -t {} -o {output} -- {command}",
                    // Time enough for a workload that gets half a CPU.
                    (length * 5 / 2).as_millis()
                ),
                None,
            ),
            // It refuses a program that is in both `/bin` and `/usr/bin`.
            Self::Bpftrace => (
                format!(
                    "env PATH=/usr/bin bpftrace -e 'profile:hz:999 /pid == cpid/ {{ @[kstack, ustack] = count(); }}' \
                     -o bpftrace.txt -c '{command}'"
                ),
                Some(format!("{flamectl} flamegraph bpftrace.txt -o {output}")),
            ),
            Self::PySpy => (
                format!("{peers}/py-spy/bin/py-spy record -r 999 -o {output} -- {command}"),
                None,
            ),
        };
        Ok(Steps { record, draw })
    }
}

fn peers() -> Result<PathBuf> {
    Ok(target_dir()?.join("peers"))
}
