//! Fills a store with a busy host's history and times the real programs on it.
//! `cargo xtask bench store` runs it; `docs/performance.md` gives the method.

mod replay;

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::replay::{Replay, SAMPLES_A_WINDOW, WINDOW_SECONDS};
use flame_profile::label;
use flame_profile::select::{Comparison, LabelMatcher};
use flame_store::{Limits, Query, SECOND, Span, Store};
use flame_testkit::Targets;

const HOUR: i64 = 3600;
const LIMITS: Limits = Limits {
    retention: Duration::from_secs(365 * 86_400),
    max_bytes: u64::MAX,
};
const RUNS: usize = 5;
const MAX_BYTES_A_SAMPLE: f64 = 2.5;
const MAX_MEGABYTES: f64 = 150.0;

#[derive(Parser)]
struct Args {
    /// Where to make the store
    folder: PathBuf,
    /// How much history to make
    hours: i64,
    /// Keep the store here, and use the one that is here
    #[arg(long)]
    keep: Option<PathBuf>,
}

fn main() -> Result<()> {
    let Args {
        folder,
        hours,
        keep,
    } = Args::parse();
    let scratch = tempfile::tempdir_in(folder)?;
    let folder = std::path::absolute(keep.as_deref().unwrap_or(scratch.path()))?;
    if !folder.join("end").exists() {
        let end = jiff::Timestamp::now().as_second() / 60 * 60;
        fill(&folder.join("store"), end - hours * HOUR, end)?;
        fs::write(folder.join("end"), end.to_string())?;
    }
    let mut targets = Targets::default();
    report_size(&folder.join("store"), hours, &mut targets)?;
    let end = fs::read_to_string(folder.join("end"))?.parse()?;
    report_floors(&folder.join("store"), end, hours)?;
    ask(&folder, end, hours, &mut targets)?;
    targets.pronounce()
}

fn fill(path: &Path, start: i64, end: i64) -> Result<()> {
    let (mut store, mut replay) = (Store::open(path, LIMITS)?, Replay::new()?);
    println!(
        "new stacks: {:.1}% of samples",
        replay.share_of_new_stacks() * 100.0
    );
    for second in (start..end).step_by(WINDOW_SECONDS as usize) {
        store.append(&replay.window(second))?;
    }
    Ok(())
}

fn report_size(path: &Path, hours: i64, targets: &mut Targets) -> Result<()> {
    let mut store = Store::open(path, LIMITS)?;
    while let Some(job) = store.rollup_jobs().into_iter().next() {
        store.add_rollup(job.run()?);
    }
    let samples = (hours * HOUR / WINDOW_SECONDS) as f64 * SAMPLES_A_WINDOW as f64;
    let mut rollups = 0;
    for shard in fs::read_dir(path.join("rollups"))?.chain(fs::read_dir(path.join("days"))?) {
        for file in fs::read_dir(shard?.path())? {
            rollups += file?.metadata()?.blocks() * 512;
        }
    }
    let (bytes, days) = (store.bytes() as f64, hours as f64 / 24.0);
    let mib_a_day = |bytes: f64| bytes / days / f64::from(1 << 20);
    println!("{samples} samples in {days:.2} days");
    println!(
        "on disk: {:.2} bytes a sample, {:.2} of them roll-ups",
        bytes / samples,
        rollups as f64 / samples
    );
    println!(
        "a day takes {:.1} MiB of windows and {:.1} MiB of roll-ups",
        mib_a_day(bytes - rollups as f64),
        mib_a_day(rollups as f64),
    );
    targets.at_most(
        "Disk a sample",
        bytes / samples,
        MAX_BYTES_A_SAMPLE,
        " bytes",
    );
    Ok(())
}

/// The two long questions with a filter that nothing passes, so that the store only decodes its rows.
fn report_floors(path: &Path, end: i64, hours: i64) -> Result<()> {
    let snapshot = Store::open(path, LIMITS)?.snapshot();
    for (what, hours, slices) in [("it all", hours, 0), ("a day in slices", 24, 144)] {
        let query = Query {
            range: Span {
                start: (end - hours * HOUR + 15) * SECOND,
                end: end * SECOND,
            },
            filters: vec![LabelMatcher {
                key: label::COMM.into(),
                values: vec!["absent".into()],
                comparison: Comparison::Equal,
                is_negated: false,
            }],
            slices,
            whole_stacks: false,
            overview: false,
            label_keys: vec![label::COMM.into()],
            client: None,
        };
        let [least, median] = milliseconds(|| {
            ensure!(snapshot.answer(&query).windows > 0, "nothing was read");
            Ok(())
        })?;
        println!("for scale, only decoding {what}: median {median} ms, least {least} ms");
    }
    Ok(())
}

/// The least and the median of some runs.
fn milliseconds(run: impl Fn() -> Result<()>) -> Result<[u128; 2]> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let started = Instant::now();
        run()?;
        times.push(started.elapsed().as_millis());
    }
    times.sort_unstable();
    Ok([times[0], times[RUNS / 2]])
}

fn ask(folder: &Path, end: i64, hours: i64, targets: &mut Targets) -> Result<()> {
    let own = env::current_exe()?;
    let programs = own
        .ancestors()
        .nth(2)
        .context("this is not in cargo's output")?;
    let program = |name: &str, args: &str| {
        let mut command = Command::new(programs.join(name));
        command.args(args.split(' ')).current_dir(folder);
        command.env(flame_proto::SOCKET_ENV, folder.join("socket"));
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let mut daemon = program(
        "flamed",
        "--data-dir store --max-size 1TiB --retention 365d --hz 1",
    )
    .spawn()?;
    while !program("flamectl", "status").status()?.success() {
        ensure!(
            daemon.try_wait()?.is_none(),
            "flamed ended; run this as root"
        );
        sleep(Duration::from_millis(100));
    }
    let peak_memory = || {
        let status = procfs::process::Process::new(daemon.id() as i32)?.status()?;
        anyhow::Ok(status.vmhwm.unwrap_or(0) * 1024 / 1_000_000)
    };

    let [first, second] = [1, 2].map(|nth| (end / HOUR - hours + nth) * HOUR);
    let start = end - hours * HOUR;
    // Each with its target in milliseconds, if it has one.
    let questions = [
        (
            "diff, an hour a side",
            format!("diff @{first} @{second} --span 1h"),
            Some(100.0),
        ),
        (
            "the same, with edges inside minutes",
            format!("diff @{} @{} --span 1h", first + 15, second + 15),
            None,
        ),
        (
            "diff, 5 minutes a side",
            format!("diff @{} @{}", first + HOUR / 2, second + HOUR / 2),
            None,
        ),
        (
            "graph of it all",
            format!("flamegraph @{}..@{end} -o all.svg", start + 15),
            Some(200.0),
        ),
        (
            "changes in a day",
            format!("changes @{}..@{end}", end - 24 * HOUR + 15),
            Some(400.0),
        ),
        (
            "the first hour's whole stacks",
            format!("collapse @{first} --span 1h --focus . -o first.folded"),
            None,
        ),
        (
            "the second hour's",
            format!("collapse @{second} --span 1h --focus . -o second.folded"),
            None,
        ),
        (
            "diff of those two files",
            "diff first.folded second.folded".into(),
            None,
        ),
    ];
    for (question, args, target) in questions {
        let [least, median] = milliseconds(|| {
            let status = program("flamectl", &args).status()?;
            ensure!(status.success(), "`flamectl {args}` failed");
            Ok(())
        })?;
        println!(
            "{question}: median {median} ms, least {least} ms; flamed's peak so far {} MB",
            peak_memory()?
        );
        if let Some(most) = target {
            targets.at_most(question, median as f64, most, " ms");
        }
    }
    targets.at_most("Peak memory", peak_memory()? as f64, MAX_MEGABYTES, " MB");
    daemon.kill()?;
    daemon.wait()?;
    Ok(())
}
