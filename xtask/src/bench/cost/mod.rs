//! What profiling costs, beside other profilers. docs/performance.md has the method.

mod always_on;
mod cpus;
mod daemon;
mod kernel_time;
mod memory;
mod meter;
mod profiler;
mod recording;
mod redis;
mod session;
mod survey;
mod workload;

use std::env;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use flame_testkit::Targets;
pub use memory::Memory;
use profiler::Profiler;
use workload::Workload;

use super::programs;
use crate::process::{self, as_root};

/// The daemon's.
pub const DEFAULT_HZ: u32 = 19;

#[derive(clap::Args)]
pub struct Args {
    /// What to measure [default: everything]
    #[arg(value_enum)]
    measures: Vec<Measure>,
    /// Run only these programs
    #[arg(long, value_enum, value_delimiter = ',', default_values_t = Workload::value_variants().to_vec())]
    workloads: Vec<Workload>,
    /// Record with only these; a target is judged where both of its sides ran
    #[arg(long, value_enum, value_delimiter = ',', default_values_t = Profiler::value_variants().to_vec())]
    profilers: Vec<Profiler>,
    /// The CPU time that a recorded program runs for
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    recorded: Duration,
    /// Recordings with each profiler, of which the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// How long the daemon is watched, after half as long to warm up
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    watched: Duration,
    /// The numbers of CPUs that the guest gets
    #[arg(long, value_delimiter = ',', default_values_t = [2, 8, 16, 64])]
    cpus: Vec<u32>,
    /// Take this measure, as root and in the namespaces that it needs
    #[arg(long, hide = true)]
    inside: Option<Measure>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    /// The profiler's own CPU time, and the wait for the SVG
    Recording,
    /// Kernel time for each frame walked
    Kernel,
    /// The daemon's CPU time while every workload runs
    Busy,
    /// The same with perf events, as on an older kernel
    PerfEvents,
    /// The same for a JVM and for Node, each beside a native program
    Runtimes,
    /// The same during a fork storm
    Storm,
    /// The same while nothing runs
    Idle,
    /// What the histories of waits and memory add to that, also with many threads or processes
    Survey,
    /// The daemon's peak memory, with the samples of 16 busy CPUs
    Memory,
    /// redis-benchmark with and without the daemon
    Redis,
    /// The drain and the kernel's memory against the number of CPUs, in QEMU
    Cpus,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(measure) = args.inside {
        return take(measure, args);
    }
    programs::product()?;
    workload::prepare()?;
    let mut failed = Vec::new();
    for &measure in Measure::value_variants() {
        if !args.measures.is_empty() && !args.measures.contains(&measure) {
            continue;
        }
        if let Err(error) = isolate(measure, args) {
            eprintln!("xtask: {error:#}");
            failed.push(name(&measure));
        }
    }
    ensure!(failed.is_empty(), "missed or failed: {}", failed.join(", "));
    Ok(())
}

/// Runs this program again for one measure, so that only what it starts is sampled.
fn isolate(measure: Measure, args: &Args) -> Result<()> {
    let namespaces: &[&str] = match measure {
        Measure::Cpus => return take(measure, args),
        // The peers filter by the host's pids, and profile-bee needs tracefs.
        Measure::Recording | Measure::Kernel => {
            args.profilers.iter().try_for_each(|it| it.install())?;
            &["--mount"]
        }
        _ => &["--pid", "--fork", "--mount-proc", "--kill-child"],
    };
    let mut unshare = as_root("unshare", "run the profilers in namespaces of their own")?;
    unshare.args(namespaces).arg(env::current_exe()?);
    unshare.args(["bench", "cost", "--inside", &name(&measure)]);
    process::run(unshare.args(env::args_os().skip(3)))
}

fn take(measure: Measure, args: &Args) -> Result<()> {
    let mut targets = Targets::default();
    println!();
    match measure {
        Measure::Recording => recording::run(args, &mut targets),
        Measure::Kernel => kernel_time::run(args, &mut targets),
        Measure::Busy => always_on::busy(args, &mut targets),
        Measure::PerfEvents => always_on::perf_events(args, &mut targets),
        Measure::Runtimes => always_on::runtimes(args, &mut targets),
        Measure::Storm => always_on::storm(args, &mut targets),
        Measure::Idle => always_on::idle(args, &mut targets),
        Measure::Survey => survey::run(args, &mut targets),
        Measure::Memory => always_on::memory(args, &mut targets),
        Measure::Redis => redis::run(&mut targets),
        Measure::Cpus => cpus::run(&args.cpus, &mut targets),
    }?;
    targets.pronounce()
}

/// As on the command line.
fn name(value: &impl ValueEnum) -> String {
    let value = value.to_possible_value();
    value.map_or_else(String::new, |value| value.get_name().into())
}

fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
