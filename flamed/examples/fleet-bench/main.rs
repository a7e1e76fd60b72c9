//! Fills two ClickHouse shards with a fleet's windows and times the real programs on them.
//! `cargo xtask bench fleet` runs it; `docs/performance.md` gives the method.

#![allow(
    dead_code,
    unused_imports,
    reason = "the daemon's modules are used only in part"
)]

#[path = "../../tests/daemon/fleet/cluster.rs"]
mod cluster;
mod fill;
#[path = "../../src/fleet"]
mod fleet {
    pub mod binary;
    pub mod encode;
    pub mod periods;
    pub mod tables;
}
#[path = "../store-bench/replay.rs"]
mod replay;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use procfs::process::Process;
use serde_json::Value;

use crate::{
    cluster::{CLUSTER, Shard},
    fill::{HOSTS_A_CANARY, SAMPLES_A_WINDOW, WINDOWS_A_HOST},
    fleet::tables::TABLES,
};
use flame_store::SECOND;
use flame_testkit::Targets;

const RUNS: usize = 5;
const MAX_DIFF_SECONDS: f64 = 1.0;
const SHIPPING_HOSTS: u64 = 10;
const SHIPPED_MINUTES: u64 = 60;

#[derive(Parser)]
struct Args {
    /// Where to make the servers' folders
    folder: PathBuf,
    #[arg(long, default_value_t = 1000)]
    hosts: u64,
}

struct Bench {
    daemon: Child,
    shards: [Shard; 2],
    folder: PathBuf,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let scratch = tempfile::tempdir_in(args.folder)?;
    let bench = Bench::start(scratch.path())?;
    let server = &bench.shards[0];
    let start = (jiff::Timestamp::now().as_second() / 3600 - 2) * 3600 + 1200;
    fill::fill(server, args.hosts, start)?;
    bench.wait_for_merges();
    let targets = bench.ask(args.hosts, start)?;
    bench.report_size(args.hosts)?;

    let before = bench.cpu_seconds()?;
    for host in 0..SHIPPING_HOSTS {
        fill::ship_like_a_daemon(server, host, start + 2400, SHIPPED_MINUTES)?;
    }
    bench.wait_for_merges();
    let each = (bench.cpu_seconds()? - before) / (SHIPPING_HOSTS * SHIPPED_MINUTES) as f64;
    println!(
        "a daemon's batch, merges included: {:.1} ms of CPU",
        each * 1e3
    );
    targets.pronounce()
}

impl Bench {
    fn start(folder: &Path) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        let mut shards = cluster::shards(&folder, "");
        shards.iter_mut().for_each(Shard::start);
        let urls = shards.each_ref().map(Shard::url).join(",");
        let flags = format!("--no-sampling --clickhouse {urls} --clickhouse-cluster {CLUSTER}");
        let mut bench = Self {
            daemon: program(&folder, "flamed", &flags)?.spawn()?,
            shards,
            folder,
        };
        while bench.shards[0].sql("EXISTS TABLE flamed.versions") == "0"
            || bench.shards[1].sql("EXISTS TABLE flamed.versions") == "0"
            || !bench.folder.join("socket").exists()
        {
            ensure!(bench.daemon.try_wait()?.is_none(), "flamed ended");
            sleep(Duration::from_millis(100));
        }
        Ok(bench)
    }

    fn wait_for_merges(&self) {
        let is_merging = |shard: &Shard| shard.sql("SELECT count() FROM system.merges") != "0";
        sleep(Duration::from_secs(2));
        while self.shards.iter().any(is_merging) {
            sleep(Duration::from_secs(2));
        }
    }

    fn ask(&self, hosts: u64, start: i64) -> Result<Targets> {
        let mut targets = Targets::default();
        let (a, b) = (format!("@{start} --span 10m"), start + 600);
        let canaries = hosts.div_ceil(HOSTS_A_CANARY);
        for (question, args, sides) in [
            ("diff, 10 minutes a side", format!("{a} @{b}"), [hosts; 2]),
            (
                "the canaries against the rest",
                format!("{a} --after track=canary"),
                [hosts - canaries, canaries],
            ),
            ("diff of one host", format!("{a} @{b} --host h1"), [1; 2]),
        ] {
            let diff = self.flamectl(&format!("diff --fleet --json {args}"))?;
            let diff: Value = serde_json::from_slice(&diff)?;
            for (side, hosts) in [&diff["before"], &diff["after"]].into_iter().zip(sides) {
                let samples = (hosts * WINDOWS_A_HOST / 2 * SAMPLES_A_WINDOW) as f64;
                let is_whole = side["hosts"] == hosts && side["samples"] == samples;
                ensure!(is_whole, "{question}: not all of the samples are in {side}");
            }
            let seconds = self.time(question, || self.flamectl(&format!("diff --fleet {args}")))?;
            targets.at_most(question, seconds, MAX_DIFF_SECONDS, " s");
        }
        self.time("graph of 10 minutes", || {
            self.flamectl(&format!("flamegraph --fleet {a}"))
        })?;
        // The least that any answer takes with exact self weights, and with callers.
        for column in ["leaves", "stacks"] {
            let sum = format!(
                "SELECT (arrayJoin(arrayMap((a, b) -> (a, b), samples, {column})) AS item).2 AS id, \
                 sum(item.1) AS weight FROM flamed.all_windows FINAL ARRAY JOIN samples, {column} \
                 GROUP BY id ORDER BY weight DESC LIMIT 10000 SETTINGS max_block_size = 256"
            );
            let floor = format!("for scale, ClickHouse alone summing both sides by their {column}");
            self.time(&floor, || Ok(self.shards[0].sql(&sum)))?;
        }
        let status = Process::new(self.daemon.id() as i32)?.status()?;
        let peak = status.vmhwm.unwrap_or(0) * 1024 / 1_000_000;
        println!("flamed's peak memory: {peak} MB");
        Ok(targets)
    }

    /// Returns the median of the wall time.
    fn time<T>(&self, question: &str, ask: impl Fn() -> Result<T>) -> Result<f64> {
        let (mut times, before) = (Vec::new(), self.cpu_seconds()?);
        for _ in 0..RUNS {
            let started = Instant::now();
            ask()?;
            times.push(started.elapsed().as_secs_f64());
        }
        times.sort_by(f64::total_cmp);
        let cpu = (self.cpu_seconds()? - before) / RUNS as f64;
        let (least, median) = (times[0], times[RUNS / 2]);
        println!("{question}: median {median:.2} s, least {least:.2} s, {cpu:.2} s of CPU");
        Ok(median)
    }

    fn report_size(&self, hosts: u64) -> Result<()> {
        for table in TABLES.map(|table| table.name) {
            let mut bytes = 0.0;
            for shard in &self.shards {
                // The state that a past day's partition tends to. Windows have no repeats to lose.
                if table != "windows" {
                    shard.sql(&format!("OPTIMIZE TABLE flamed.{table} FINAL"));
                }
                let size = format!(
                    "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{table}'"
                );
                bytes += shard.sql(&size).parse::<f64>()?;
            }
            let a_window = bytes / (hosts * WINDOWS_A_HOST) as f64;
            let (a_sample, a_day) = (a_window / SAMPLES_A_WINDOW as f64, a_window * 8640.0 / 1e6);
            println!("{table}: {a_sample:.2} bytes a sample, {a_day:.2} MB a host-day");
        }
        Ok(())
    }

    /// Of the servers, flamed, and each flamectl that has ended.
    fn cpu_seconds(&self) -> Result<f64> {
        let own = Process::myself()?.stat()?;
        let mut ticks = (own.cutime + own.cstime).unsigned_abs();
        let servers = self.shards.iter().flat_map(|shard| &shard.process);
        for child in servers.chain([&self.daemon]) {
            let stat = Process::new(child.id() as i32)?.stat()?;
            ticks += stat.utime + stat.stime;
        }
        Ok(ticks as f64 / procfs::ticks_per_second() as f64)
    }

    fn flamectl(&self, args: &str) -> Result<Vec<u8>> {
        let output = program(&self.folder, "flamectl", args)?.output()?;
        let error = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`flamectl {args}` failed: {error}");
        Ok(output.stdout)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}

fn program(folder: &Path, name: &str, args: &str) -> Result<Command> {
    let own = env::current_exe()?;
    let programs = (own.ancestors().nth(2)).context("this is not in cargo's output")?;
    let mut command = Command::new(programs.join(name));
    command.args(args.split(' ')).stdin(Stdio::null());
    command.env(flame_proto::SOCKET_ENV, folder.join("socket"));
    Ok(command)
}
