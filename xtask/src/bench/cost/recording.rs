//! From the start of a recording to its SVG.

use anyhow::Result;

use super::profiler::Profiler;
use super::workload::Workload;
use super::{Args, Targets, median, name, session};

/// Ours and perf's, doing the same work.
const PAIRS: [[Profiler; 2]; 2] = [
    [Profiler::Flamectl, Profiler::Perf],
    [Profiler::FlamectlNoInline, Profiler::PerfNoInline],
];
const MAX_CPU_RATIO: f64 = 0.125;
const MAX_DELAY_RATIO: f64 = 0.1;

pub fn run(args: &Args, targets: &mut Targets) -> Result<()> {
    let _timing = session::set_up()?;
    println!("| Workload | Profiler | Own CPU | Of it in BPF | End to SVG |");
    println!("|---|---|--:|--:|--:|");
    for &workload in &args.workloads {
        let profilers = args.profilers.iter().filter(|it| it.can_record(workload));
        let mut runs = Vec::from_iter(profilers.map(|profiler| (*profiler, Vec::new())));
        // In turns, so that noise hits all alike.
        for _ in 0..args.rounds {
            for (profiler, sessions) in &mut runs {
                sessions.push(session::record(
                    *profiler,
                    workload,
                    args.recorded,
                    "out.svg",
                )?);
            }
        }
        let mut medians = Vec::new();
        for (profiler, sessions) in runs {
            let cpu = median(
                sessions
                    .iter()
                    .map(|it| it.process_seconds + it.kernel_seconds),
            );
            let kernel = median(sessions.iter().map(|it| it.kernel_seconds));
            let delays = Option::<Vec<_>>::from_iter(sessions.iter().map(|it| it.delay_seconds));
            let delay = delays.map(median);
            let shown = delay.map_or("–".into(), |delay| format!("{delay:.3} s"));
            let names = [name(&workload), name(&profiler)].join(" | ");
            println!("| {names} | {cpu:.2} s | {kernel:.3} s | {shown} |");
            medians.extend(delay.map(|delay| (profiler, cpu, delay)));
        }
        for pair in PAIRS {
            let [ours, theirs] = pair.map(|profiler| medians.iter().find(|it| it.0 == profiler));
            let Some((ours, theirs)) = ours.zip(theirs) else {
                continue;
            };
            let sides = format!(
                "{}, {} over {}",
                name(&workload),
                name(&ours.0),
                name(&theirs.0)
            );
            if workload == Workload::Python {
                targets.at_most(
                    &format!("Own CPU: {sides}"),
                    ours.1 / theirs.1,
                    MAX_CPU_RATIO,
                    "",
                );
            }
            let delay = ours.2 / theirs.2;
            targets.at_most(&format!("End to SVG: {sides}"), delay, MAX_DELAY_RATIO, "");
        }
    }
    Ok(())
}
