//! A flamed under measurement.

use std::fmt;
use std::fs::{self, File};

use anyhow::{Context, Result, ensure};

use super::meter::{self, Bpf, Mapped};
use super::workload::{self, Running};
use crate::process::target_dir;

const HELPER: &str = "flame-parser";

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

/// In megabytes. Each process counts with its own peak, as if they had come at once.
#[derive(Default)]
pub struct Memory {
    pub daemon: f64,
    pub helper: f64,
    /// BPF maps and programs, and perf's rings.
    pub kernel: f64,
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
        workload::wait_for("flamed's helper", || daemon.helpers().next())?;
        Ok(daemon)
    }

    pub fn time(&self) -> Result<Time> {
        let programs = Bpf::of(self.0.pid())?;
        Ok(Time {
            processes: meter::tree_seconds(self.0.pid()),
            kernel: programs.seconds,
            of_hooks: programs.tracepoint_seconds,
        })
    }

    /// Since the last call, or else since the start.
    pub fn take_peak_memory(&self) -> Result<Memory> {
        let pid = self.0.pid();
        let mapped = Mapped::from_smaps(&meter::read(pid, "smaps")?);
        let mut helpers = 0.0;
        for helper in self.helpers() {
            helpers +=
                meter::take_peak_resident_bytes(helper)? - meter::shared_program_bytes(helper)?;
        }
        Ok(Memory {
            daemon: (meter::take_peak_resident_bytes(pid)? - mapped.resident) / 1e6,
            helper: helpers / 1e6,
            kernel: (Bpf::of(pid)?.bytes + mapped.perf_rings) / 1e6,
        })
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

    /// Between fork and exec, one shows the daemon's own name and memory, and is left out.
    fn helpers(&self) -> impl Iterator<Item = u32> {
        let has_begun = |it: &u32| meter::read(*it, "comm").is_ok_and(|it| it.trim() == HELPER);
        meter::tree(self.0.pid()).into_iter().filter(has_begun)
    }
}

impl Memory {
    pub fn total(&self) -> f64 {
        self.daemon + self.helper + self.kernel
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
