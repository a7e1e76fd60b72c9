//! What a command costs.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::{apt, process};

const GNU_TIME: &str = "/usr/bin/time";

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_seconds: f64,
    /// User and system time, of all processes and threads.
    pub cpu_seconds: f64,
    /// Of the largest process.
    pub peak_megabytes: f64,
}

impl Cost {
    /// Each figure as a multiple of `peer`'s.
    pub fn relative_to(&self, peer: &Self) -> Self {
        Self {
            wall_seconds: self.wall_seconds / peer.wall_seconds,
            cpu_seconds: self.cpu_seconds / peer.cpu_seconds,
            peak_megabytes: self.peak_megabytes / peer.peak_megabytes,
        }
    }
}

/// The median cost of each shell script, run `rounds` times in turns so that noise hits all alike.
pub fn side_by_side<const N: usize>(rounds: usize, scripts: [&str; N]) -> Result<[Cost; N]> {
    if !process::is_installed(GNU_TIME) {
        apt::install(&["time"])?;
    }
    let mut runs = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (script, costs) in scripts.iter().zip(&mut runs) {
            costs.push(once(script)?);
        }
    }
    Ok(runs.map(|costs| {
        let median = |figure: fn(&Cost) -> f64| {
            let mut figures: Vec<f64> = costs.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        Cost {
            wall_seconds: median(|cost| cost.wall_seconds),
            cpu_seconds: median(|cost| cost.cpu_seconds),
            peak_megabytes: median(|cost| cost.peak_megabytes),
        }
    }))
}

fn once(script: &str) -> Result<Cost> {
    let mut command = Command::new(GNU_TIME);
    command.args([
        "--format=\n%U %S %M",
        "bash",
        "-eo",
        "pipefail",
        "-c",
        script,
    ]);
    let start = Instant::now();
    let output = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .output()?;
    let wall_seconds = start.elapsed().as_secs_f64();
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{script}` failed: {report}");
    let last_line = report.lines().last().unwrap_or_default();
    let figures = last_line.split(' ').map(str::parse);
    let figures: Vec<f64> = figures.collect::<Result<_, _>>()?;
    let &[user, system, kibibytes] = figures.first_chunk().context("time printed no figures")?;
    Ok(Cost {
        wall_seconds,
        cpu_seconds: user + system,
        peak_megabytes: kibibytes * 1024.0 / 1e6,
    })
}
