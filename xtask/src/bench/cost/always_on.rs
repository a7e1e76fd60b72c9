//! The daemon with its defaults, in a PID namespace that stands for the host.

use std::fs;
use std::thread::{available_parallelism, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::cpus::MAX_MEGABYTES_PER_CPU;
use super::daemon::Daemon;
use super::workload::{self, Running, Workload};
use super::{Args, Memory, Targets, meter};

const HZ: f64 = super::DEFAULT_HZ as f64;
const MAX_BUSY_PERCENT: f64 = 0.15;
const MAX_PERCENT_WITHOUT_EBPF: f64 = 0.5;
const MAX_STORM_PERCENT: f64 = 0.4;
const MAX_IDLE_PERCENT: f64 = 0.05;
const MAX_RUNTIME_RATIO: f64 = 2.0;
const MAX_MEGABYTES: f64 = 60.0;
/// The most that [`MAX_MEGABYTES`] is meant for.
const MEMORY_CPUS: f64 = 16.0;
/// Peaks that fall within one of these are added up.
const MEMORY_INTERVAL: Duration = Duration::from_millis(250);

pub fn busy(args: &Args, targets: &mut Targets) -> Result<()> {
    let percent = watch("Busy", &start_workloads(args)?, &[], args)?;
    targets.at_most("CPU of a busy host", percent, MAX_BUSY_PERCENT, "%");
    Ok(())
}

pub fn perf_events(args: &Args, targets: &mut Targets) -> Result<()> {
    let percent = watch("Busy", &start_workloads(args)?, &["--sampler=perf"], args)?;
    targets.at_most(
        "CPU of a busy host without eBPF",
        percent,
        MAX_PERCENT_WITHOUT_EBPF,
        "%",
    );
    Ok(())
}

pub fn runtimes(args: &Args, targets: &mut Targets) -> Result<()> {
    let cost = |workload: Workload| {
        let running = Running::start(&mut workload::command(workload.command())?)?;
        watch(&super::name(&workload), &[running], &[], args)
    };
    let native = cost(Workload::Go)?;
    for (what, workload) in [("A JVM", Workload::Java), ("Node", Workload::Node)] {
        let what = format!("{what} against a native program");
        targets.at_most(&what, cost(workload)? / native, MAX_RUNTIME_RATIO, "×");
    }
    Ok(())
}

pub fn storm(args: &Args, targets: &mut Targets) -> Result<()> {
    // Each process adds a byte.
    let tally = workload::folder()?.join("tally");
    fs::write(&tally, "")?;
    let start = |_| {
        let script = "while /bin/echo; do :; done >>tally";
        Running::start(workload::command("sh -c")?.arg(script))
    };
    let shells = (0..cpus()? as u32).map(start).collect::<Result<Vec<_>>>()?;
    let percent = watch("Fork storm", &shells, &[], args)?;
    let rate = tally.metadata()?.len() as f64 / (args.watched * 3 / 2).as_secs_f64();
    println!("\n{rate:.0} processes a second.");
    targets.at_most("CPU during a fork storm", percent, MAX_STORM_PERCENT, "%");
    Ok(())
}

pub fn idle(args: &Args, targets: &mut Targets) -> Result<()> {
    let percent = watch("Idle", &[], &[], args)?;
    targets.at_most("CPU of an idle host", percent, MAX_IDLE_PERCENT, "%");
    Ok(())
}

/// On fewer CPUs, the rate makes up for the samples, and their share of kernel memory is added.
pub fn memory(args: &Args, targets: &mut Targets) -> Result<()> {
    let _workloads = start_workloads(args)?;
    let hz = (HZ * MEMORY_CPUS / cpus()?).max(HZ).round();
    let daemon = Daemon::start(&[&format!("--hz={hz}")])?;
    let (end, mut memory) = (Instant::now() + args.watched * 3 / 2, Memory::default());
    while Instant::now() < end {
        let peak = daemon.take_peak_memory()?;
        if peak.total() > memory.total() {
            memory = peak;
        }
        sleep(MEMORY_INTERVAL);
    }
    let more_cpus = (MEMORY_CPUS - cpus()?) * MAX_MEGABYTES_PER_CPU;
    println!("| Daemon | Helper | Maps and rings | For {MEMORY_CPUS} CPUs | Sampled at {hz} Hz |");
    println!("|--:|--:|--:|--:|---|");
    println!(
        "| {:.1} MB | {:.1} MB | {:.1} MB | {more_cpus:+.1} MB | {} |",
        memory.daemon,
        memory.helper,
        memory.kernel,
        daemon.quality()?
    );
    let total = memory.total() + more_cpus;
    targets.at_most("Peak memory", total, MAX_MEGABYTES, " MB");
    Ok(())
}

/// Returns the daemon's cost as a percentage of the CPU time that it and `programs` used. That is the
/// host's CPU if they keep it busy, and less if others compete. Without programs, it is the host's.
fn watch(title: &str, programs: &[Running], flags: &[&str], args: &Args) -> Result<f64> {
    let _timing = meter::time_programs()?;
    let worked = || -> f64 {
        programs
            .iter()
            .map(|it| meter::tree_seconds(it.pid()))
            .sum()
    };
    let daemon = Daemon::start(flags)?;
    sleep(args.watched / 2);
    daemon.await_programs()?;
    let (warm, work_before) = (daemon.time()?, worked());
    sleep(args.watched);
    let (end, work) = (daemon.time()?, worked() - work_before);
    let (processes, kernel) = (end.processes - warm.processes, end.kernel - warm.kernel);
    let of_hooks = end.of_hooks - warm.of_hooks;
    let quality = daemon.quality()?;
    // A daemon that samples nothing would be cheap.
    ensure!(
        quality.samples >= work * HZ * 0.9,
        "{work:.0} s of work gave only {quality}"
    );

    let seconds = args.watched.as_secs_f64();
    println!(
        "| Host | CPUs kept busy | Start and warm-up | Daemon and helper | BPF: samples \
         | BPF: faults and exits | Sampled |"
    );
    println!("|---|--:|--:|--:|--:|--:|---|");
    println!(
        "| {title} | {:.2} of {} | {:.2} s | {:.2} ms/s | {:.2} ms/s | {:.2} ms/s | {quality} |",
        work / seconds,
        cpus()?,
        warm.processes + warm.kernel,
        processes / seconds * 1e3,
        (kernel - of_hooks) / seconds * 1e3,
        of_hooks / seconds * 1e3,
    );
    // The time of BPF programs is part of that of the tasks which they interrupt.
    let host = match programs {
        [] => seconds * cpus()?,
        _ => work + processes,
    };
    Ok(100.0 * (processes + kernel) / host)
}

pub fn start_workloads(args: &Args) -> Result<Vec<Running>> {
    let mut running = Vec::new();
    for workload in &args.workloads {
        running.push(Running::start(&mut workload::command(workload.command())?)?);
        running.extend(workload.start_load()?);
    }
    // The client goes before its server, or it would complain.
    running.reverse();
    Ok(running)
}

pub fn cpus() -> Result<f64> {
    Ok(available_parallelism()?.get() as f64)
}
