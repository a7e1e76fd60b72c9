//! A flamed under measurement.

use std::fmt;
use std::fs::{self, DirEntry, File};

use anyhow::{Context, Result, ensure};

use super::memory::Memory;
use super::meter::{self, Bpf};
use super::workload::{self, Running};
use crate::process::target_dir;

/// With the name of its store, its socket and its log.
pub struct Daemon(Running, &'static str);

/// In CPU seconds.
#[derive(Clone, Copy)]
pub struct Time {
    /// The daemon and its helper.
    pub processes: f64,
    pub kernel: f64,
    /// The part of that which the host's page faults and exits cause.
    pub of_hooks: f64,
}

/// What `flamectl status` says was sampled.
pub struct Quality {
    pub samples: f64,
    whole_stacks: f64,
    losses: f64,
}

impl Daemon {
    pub fn start(arguments: &[&str]) -> Result<Self> {
        Self::start_as("flamed", arguments)
    }

    pub fn start_as(name: &'static str, arguments: &[&str]) -> Result<Self> {
        let folder = workload::folder()?;
        let store = folder.join(name);
        if store.exists() {
            fs::remove_dir_all(store)?;
        }
        let mut flamed = workload::in_folder(target_dir()?.join("release/flamed"))?;
        flamed.args([
            "--config=/dev/null",
            "--data-dir",
            name,
            "--socket",
            &format!("{name}.sock"),
        ]);
        flamed.stderr(File::create(folder.join(format!("{name}.log")))?);
        let daemon = Self(Running::start(flamed.args(arguments))?, name);
        // The helper starts once the programs are loaded.
        workload::wait_for("flamed's helper", || meter::helpers(daemon.0.pid()).next())?;
        Ok(daemon)
    }

    /// The verifier's work on the runtimes' unwinders is done once, and can outlast a warm-up.
    pub fn await_programs(&self) -> Result<()> {
        let is_loading = |thread: DirEntry| {
            fs::read_to_string(thread.path().join("comm")).is_ok_and(|it| it.trim() == "flame-load")
        };
        workload::wait_for("the end of flamed's start", || {
            let threads = fs::read_dir(format!("/proc/{}/task", self.0.pid())).ok()?;
            (!threads.flatten().any(is_loading)).then_some(())
        })
    }

    pub fn time(&self) -> Result<Time> {
        let programs = Bpf::of(self.0.pid())?;
        Ok(Time {
            processes: meter::tree_seconds(self.0.pid()),
            kernel: programs.seconds,
            of_hooks: programs.tracepoint_seconds,
        })
    }

    pub fn take_peak_memory(&self) -> Result<Memory> {
        Memory::take_peak(self.0.pid())
    }

    pub fn quality(&self) -> Result<Quality> {
        let mut flamectl = workload::in_folder(target_dir()?.join("release/flamectl"))?;
        let output = flamectl
            .args(["status", "--json"])
            .env("FLAMED_SOCKET", format!("{}.sock", self.1))
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let status: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        let count = |name| {
            status[name]
                .as_f64()
                .with_context(|| format!("the status lacks {name}"))
        };
        Ok(Quality {
            samples: count("samples")?,
            whole_stacks: count("whole_stacks")?,
            losses: count("lost_samples")? + count("stacks_dropped")? + count("lost_events")?,
        })
    }
}

impl fmt::Display for Quality {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = 100.0 * self.whole_stacks / self.samples.max(1.0);
        let Self {
            samples, losses, ..
        } = self;
        write!(
            formatter,
            "{samples} samples, {whole:.1}% whole stacks, {losses} losses"
        )
    }
}
