//! Really starting a sampler, on nothing but children of this process.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flame_sampler::{Backend, Options, Target};

use super::Finding;
use crate::commands::record::choice::{WITHOUT_KERNEL, sampler_with};

const HZ: u32 = 499;
const ENOUGH_SAMPLES: u64 = 20;
const PATIENCE: Duration = Duration::from_secs(5);

pub fn run(backend: Backend) -> Finding {
    sample_children(backend).unwrap_or_else(|error| Finding::lacks(format!("{error:#}")))
}

fn sample_children(backend: Backend) -> Result<Finding> {
    let sampler = sampler_with(backend, &Options::new(Target::Spawned, HZ))?;
    let started = Instant::now();
    while sampler.samples_taken() < ENOUGH_SAMPLES && started.elapsed() < PATIENCE {
        // The one program that is sure to be here, doing something that only takes CPU time.
        let mut work = Command::new("/proc/self/exe");
        work.args(["completions", "bash"]).stdout(Stdio::null());
        let child = sampler.spawn(work);
        child.context("cannot start a child to sample")?.wait()?;
    }
    let sees_kernel = sampler.sees_kernel();
    let stats = sampler.stop()?.stats;
    ensure!(
        stats.samples > 0,
        "it starts, but takes no samples; check `dmesg`, and whether a sandbox emulates the kernel"
    );
    let result = format!(
        "{} samples of a child, {} with whole stacks",
        stats.samples, stats.whole_stacks
    );
    Ok(match sees_kernel {
        true => Finding::has(result),
        false => Finding::note(format!("{result}, but {WITHOUT_KERNEL}")),
    })
}
