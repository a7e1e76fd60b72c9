//! `perf script` text to folded stacks, beside inferno.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::measure::{self, Cost};
use super::programs::{self, INFERNO_VERSION};
use crate::{apt, process};

const INPUT_BYTES: u64 = 150_000_000;
const ROUNDS: usize = 9;
const MOST_RECORDINGS: usize = 20;
const CPU_TARGET: f64 = 1.0 / 3.0;

/// Go's tools keep frame pointers, so their stacks are deep, and few of a compiler's repeat.
/// This runs in an empty folder.
const WORKLOAD: &str = r#"
    GOCACHE="$PWD/go" GOFLAGS= go build -a go/types
    node --perf-basic-prof -e '
        const tree = (depth) => depth ? { left: tree(depth - 1), right: tree(depth - 1) } : "leaf";
        for (let round = 0; round < 60; round++) JSON.parse(JSON.stringify(tree(14)));'
    tar -chf - -C "$(go env GOROOT)" src/net | gzip > /dev/null
"#;

pub fn run() -> Result<()> {
    let path = recording()?;
    let flamectl = quoted(&programs::flamectl()?);
    let inferno = quoted(&programs::inferno("inferno-collapse-perf")?);
    let input = quoted(&path);
    let scripts = [
        format!("exec {flamectl} collapse -n 1 {input}"),
        format!("exec {inferno} -n 1 {input}"),
        format!("exec {flamectl} collapse {input}"),
        format!("exec {inferno} {input}"),
    ];
    let (ours, theirs) = (folded(&scripts[0])?, folded(&scripts[1])?);
    ensure!(ours == folded(&scripts[2])?, "threads change the result");
    let agreement = agreement(&ours, &theirs)?;

    let costs = measure::side_by_side(ROUNDS, scripts.each_ref().map(String::as_str))?;
    println!(
        "{:.0} MB of perf script text, {} distinct stacks; {:.2}% of the weight is on lines that \
         inferno {INFERNO_VERSION} prints too",
        fs::metadata(&path)?.len() as f64 / 1e6,
        ours.len(),
        agreement * 100.0
    );
    println!("median of {ROUNDS}      CPU s  wall s  peak MB");
    for (threads, [ours, theirs]) in ["1 thread", "all cores"].iter().zip(costs.as_chunks().0) {
        println!("{threads}");
        print_row("flamectl", ours);
        print_row("inferno", theirs);
        print_row("ratio", &ours.relative_to(theirs));
    }
    let ratio = costs[0].relative_to(&costs[1]);
    ensure!(
        ratio.cpu_seconds <= CPU_TARGET && ratio.peak_megabytes <= 1.0,
        "missed the target: a third of inferno's CPU time on one thread, and no more memory"
    );
    Ok(())
}

fn print_row(name: &str, cost: &Cost) {
    println!(
        "  {name:12} {:7.2} {:7.2} {:8.2}",
        cost.cpu_seconds, cost.wall_seconds, cost.peak_megabytes
    );
}

fn quoted(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}

/// The text of real recordings, which is kept for the next run.
fn recording() -> Result<PathBuf> {
    let folder = process::target_dir()?.join("bench-collapse");
    let path = folder.join("perf.txt");
    if path.exists() {
        return Ok(path);
    }
    for (program, package) in [
        ("perf", "linux-perf"),
        ("go", "golang-go"),
        ("node", "nodejs"),
    ] {
        if !process::is_installed(program) {
            apt::install(&[package])?;
        }
    }
    let (scratch, partial) = (folder.join("scratch"), folder.join("partial.txt"));
    fs::create_dir_all(&folder)?;
    let text = File::create(&partial)?;
    for _ in 0..MOST_RECORDINGS {
        fs::create_dir_all(&scratch)?;
        let perf = |arguments: &str| {
            let mut perf = Command::new("perf");
            perf.args(arguments.split(' ')).current_dir(&scratch);
            perf
        };
        let mut record = perf("record -q -g -e cpu-clock -F 4999 --no-buildid -o perf.data --");
        process::run(record.args(["bash", "-ec", WORKLOAD]))
            .context("cannot record; perf needs root, or a low kernel.perf_event_paranoid")?;
        process::run(perf("script --no-inline -i perf.data").stdout(text.try_clone()?))?;
        fs::remove_dir_all(&scratch)?;
        if text.metadata()?.len() >= INPUT_BYTES {
            fs::rename(partial, &path)?;
            return Ok(path);
        }
    }
    anyhow::bail!("{MOST_RECORDINGS} recordings gave too little text; check that perf gets stacks");
}

fn folded(script: &str) -> Result<BTreeMap<String, u64>> {
    let output = Command::new("bash").args(["-c", script]).output()?;
    ensure!(output.status.success(), "`{script}` failed");
    let text = String::from_utf8_lossy(&output.stdout);
    let lines = text.lines().map(|line| {
        let (stack, weight) = line.rsplit_once(' ').context("a line has no weight")?;
        Ok((stack.to_owned(), weight.parse()?))
    });
    lines.collect()
}

/// The share of the weight on equal lines. The two name a few frames differently on purpose, such
/// as those in `(anonymous namespace)`.
fn agreement(ours: &BTreeMap<String, u64>, theirs: &BTreeMap<String, u64>) -> Result<f64> {
    // inferno drops a sample that has no frames.
    let with_frames = |lines: &BTreeMap<String, u64>| {
        lines
            .iter()
            .filter(|(stack, _)| stack.contains(';'))
            .map(|(_, weight)| weight)
            .sum::<u64>()
    };
    let [total, their_total] = [ours, theirs].map(with_frames);
    ensure!(
        total == their_total,
        "the totals differ: {total} and {their_total}"
    );
    let equal = (ours.iter()).filter(|(stack, weight)| theirs.get(*stack) == Some(weight));
    let share = equal.map(|(_, weight)| weight).sum::<u64>() as f64 / total as f64;
    ensure!(
        share >= 0.98,
        "only {:.1}% of the weight is on equal lines",
        share * 100.0
    );
    Ok(share)
}
