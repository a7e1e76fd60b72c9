//! What the histories of waits and of memory add, by two daemons that watch the same programs.

use std::fs;
use std::thread::sleep;

use anyhow::{Context, Result};

use super::always_on::{cpus, start_workloads};
use super::daemon::Daemon;
use super::workload::{self, Running};
use super::{Args, Targets, meter};

const MAX_PERCENT: f64 = 0.05;

/// Each with the arguments of `crowd`, which runs in place of the workloads.
const HOSTS: [(&str, Option<&str>); 3] = [
    ("Busy", None),
    ("10,000 threads", Some("10000 0")),
    ("300 processes", Some("0 300")),
];

pub fn run(args: &Args, targets: &mut Targets) -> Result<()> {
    let _timing = meter::time_programs()?;
    println!(
        "| Host | Context switches | Page faults | Without | Added: daemon and helper | Added: BPF |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (title, crowd) in HOSTS {
        let _programs = match crowd {
            Some(sizes) => vec![Running::start(&mut workload::command(&format!(
                "./crowd {sizes}"
            ))?)?],
            None => start_workloads(args)?,
        };
        let with = Daemon::start(&["--watcher=false"])?;
        let without = ["--watcher=false", "--waits=false", "--memory=false"];
        let without = Daemon::start_as("plain", &without)?;
        let read = || anyhow::Ok(([with.time()?, without.time()?], host_counts()?));
        sleep(args.watched / 2);
        with.await_programs()?;
        without.await_programs()?;
        let (warm, counts_before) = read()?;
        sleep(args.watched);
        let (end, counts) = read()?;

        let seconds = args.watched.as_secs_f64();
        let [with, without] = [0, 1].map(|it| {
            let spent = [
                end[it].processes - warm[it].processes,
                end[it].kernel - warm[it].kernel,
            ];
            spent.map(|it| it / seconds * 1e3)
        });
        let added = [with[0] - without[0], with[1] - without[1]];
        println!(
            "| {title} | {:.0} a second | {:.0} a second | {:.2} ms/s | {:.2} ms/s | {:.2} ms/s |",
            (counts[0] - counts_before[0]) / seconds,
            (counts[1] - counts_before[1]) / seconds,
            without[0] + without[1],
            added[0],
            added[1],
        );
        let percent = (added[0] + added[1]) / 10.0 / cpus()?;
        targets.at_most(
            &format!("Waits and memory: {title}"),
            percent,
            MAX_PERCENT,
            "%",
        );
    }
    Ok(())
}

/// Of context switches and of page faults, also outside this namespace.
fn host_counts() -> Result<[f64; 2]> {
    let count = |path, name| {
        meter::field(&fs::read_to_string(path)?, name)
            .with_context(|| format!("{path} lacks {name}"))
    };
    Ok([
        count("/proc/stat", "ctxt ")?,
        count("/proc/vmstat", "pgfault ")?,
    ])
}
