//! The time in BPF programs for each native user frame that they walk, beside profile-bee.

use anyhow::{Context, Result, ensure};

use super::profiler::Profiler;
use super::session::{self, Session};
use super::workload::Workload;
use super::{Args, Targets, median, name};

/// Inlined frames are not walked. bpftrace only calls the kernel's own helpers, which follow frame
/// pointers, and is there for scale.
const PROFILERS: [Profiler; 3] = [
    Profiler::FlamectlNoInline,
    Profiler::ProfileBee,
    Profiler::Bpftrace,
];
const WORKLOADS: [Workload; 2] = [Workload::Python, Workload::Redis];
const MAX_RATIO: f64 = 0.5;
const MAX_NATIVE_MICROSECONDS: f64 = 7.0;

struct Walks {
    microseconds_each: f64,
    frames_each: f64,
}

pub fn run(args: &Args, targets: &mut Targets) -> Result<()> {
    let _timing = session::set_up()?;
    println!("| Workload | Profiler | A sample | Native frames | A frame |");
    println!("|---|---|--:|--:|--:|");
    for &workload in args.workloads.iter().filter(|it| WORKLOADS.contains(it)) {
        let profilers = PROFILERS.iter().filter(|it| args.profilers.contains(it));
        let mut runs = Vec::from_iter(profilers.map(|profiler| (*profiler, Vec::new())));
        for _ in 0..args.rounds {
            for (profiler, walks) in &mut runs {
                let session = session::record(*profiler, workload, args.recorded, "out.folded")?;
                walks.push(Walks::of(&session)?);
            }
        }
        let mut costs = Vec::new();
        for (profiler, walks) in runs {
            let sample = median(walks.iter().map(|it| it.microseconds_each));
            let frames = median(walks.iter().map(|it| it.frames_each));
            let frame = median(walks.iter().map(|it| it.microseconds_each / it.frames_each));
            let names = [name(&workload), name(&profiler)].join(" | ");
            println!("| {names} | {sample:.1} µs | {frames:.1} | {frame:.2} µs |");
            if (workload, profiler) == (Workload::Redis, Profiler::FlamectlNoInline) {
                let what = "Kernel time a native sample";
                targets.at_most(what, sample, MAX_NATIVE_MICROSECONDS, " µs");
            }
            costs.push((profiler, frame));
        }
        if let [
            (Profiler::FlamectlNoInline, ours),
            (Profiler::ProfileBee, theirs),
            ..,
        ] = costs[..]
        {
            let what = format!("Kernel time a frame: {}, over profile-bee", name(&workload));
            targets.at_most(&what, ours / theirs, MAX_RATIO, "");
        }
    }
    Ok(())
}

impl Walks {
    fn of(session: &Session) -> Result<Self> {
        let is_native = |frame: &&str| {
            let endings = ["_[k]", "_k", ".py)", "[python]", "[truncated]"];
            !endings.iter().any(|ending| frame.ends_with(ending)) && !frame.contains("(<frozen ")
        };
        let (mut samples, mut frames) = (0.0, 0.0);
        for line in session.output.lines() {
            let (stack, count) = line.rsplit_once(' ').context("a stack has no count")?;
            let count: f64 = count.parse()?;
            samples += count;
            // The first is the process.
            frames += count * stack.split(';').skip(1).filter(is_native).count() as f64;
        }
        ensure!(frames > 0.0, "the profiler has walked no frames");
        Ok(Self {
            microseconds_each: session.kernel_seconds * 1e6 / samples,
            frames_each: frames / samples,
        })
    }
}
