//! `cargo xtask fuzz`: runs libFuzzer on the readers of profile files, with stable Rust.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process;

/// The target that names no format.
const DETECTION: &str = "detection";
const PERF_DATA: &str = "perf-data";

/// What libFuzzer needs in order to see which code an input reaches.
const COVERAGE_FLAGS: [&str; 5] = [
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
];

#[derive(clap::Args)]
pub struct Args {
    /// How long each target runs
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Check the fuzz crate's formatting and lints, and run nothing
    #[arg(long, conflicts_with_all = ["seconds", "formats"])]
    lint: bool,
    /// Names that `--from` takes, or `detection` [default: all]
    #[arg(value_name = "FORMAT")]
    formats: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    if args.lint {
        return lint();
    }
    let known = targets()?;
    for name in &args.formats {
        let list = known.join(", ");
        ensure!(known.contains(name), "no target `{name}`; there are {list}");
    }
    let chosen = if args.formats.is_empty() {
        &known
    } else {
        &args.formats
    };
    fuzz(chosen, args.seconds)
}

/// Runs every target for so long.
pub fn run_all(seconds: u32) -> Result<()> {
    fuzz(&targets()?, seconds)
}

fn fuzz(targets: &[String], seconds: u32) -> Result<()> {
    let program = build(targets.iter().any(|target| target == PERF_DATA))?;
    let mut failed = Vec::new();
    for target in targets {
        if !fuzz_one(&program, target, seconds)? {
            failed.push(target.as_str());
        }
    }
    ensure!(failed.is_empty(), "found faults in {}", failed.join(", "));
    Ok(())
}

/// Each format has a folder of fixtures, which a test of flame-profile holds it to.
fn targets() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(fixtures())? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    names.push(DETECTION.into());
    Ok(names)
}

fn fixtures() -> PathBuf {
    process::workspace_root().join("flame-profile/tests/fixtures")
}

fn work_dir() -> Result<PathBuf> {
    Ok(process::target_dir()?.join("fuzz"))
}

/// The fuzz crate takes its versions from the workspace's lock file, so as to test the same code.
fn cargo(command: &str) -> Result<Command> {
    let root = process::workspace_root();
    fs::copy(root.join("Cargo.lock"), root.join("fuzz/Cargo.lock"))?;
    let mut cargo = process::cargo();
    cargo.args([command, "--manifest-path", "fuzz/Cargo.toml"]);
    cargo.env("CARGO_TARGET_DIR", work_dir()?);
    Ok(cargo)
}

fn lint() -> Result<()> {
    process::run(cargo("fmt")?.arg("--check"))?;
    process::run(cargo("clippy")?.args(["--", "-D", "warnings"]))
}

/// The reader of `perf.data` brings large dependencies, so it is only built for its own target.
fn build(with_perf_data: bool) -> Result<PathBuf> {
    let host = Command::new("rustc").arg("--print=host-tuple").output();
    let host = String::from_utf8(host.context("cannot start rustc")?.stdout)?;
    // Under an explicit target, build scripts are compiled without the flags.
    let host = host.trim();
    let mut build = cargo("build")?;
    build.args(["--release", "--target", host]);
    if with_perf_data {
        build.args(["--features", PERF_DATA]);
    }
    process::run(build.env("RUSTFLAGS", COVERAGE_FLAGS.join(" ")))?;
    Ok(work_dir()?.join(host).join("release/flame-fuzz"))
}

/// Tells whether the target ran clean.
fn fuzz_one(program: &Path, target: &str, seconds: u32) -> Result<bool> {
    let folder = work_dir()?.join("runs").join(target);
    let (corpus, log) = (folder.join("corpus"), folder.join("log"));
    fs::create_dir_all(&corpus)?;

    let mut fuzzer = Command::new(program);
    fuzzer.arg(format!("-max_total_time={seconds}"));
    fuzzer.arg(format!("-artifact_prefix={}/", folder.display()));
    fuzzer.args(["-timeout=20", "-max_len=32768"]).arg(corpus);
    match target {
        DETECTION => fuzzer.env_remove("FLAME_FUZZ_FORMAT").arg(fixtures()),
        format => (fuzzer.env("FLAME_FUZZ_FORMAT", format)).arg(fixtures().join(format)),
    };
    let is_clean = fuzzer.stderr(File::create(&log)?).status()?.success();

    let text = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    let is_telling = |line: &&str| {
        let starts = ["Done ", "artifact_prefix=", "SUMMARY:", "thread '"];
        starts.iter().any(|start| line.starts_with(start))
    };
    for line in text.lines().filter(is_telling) {
        eprintln!("{target}: {line}");
    }
    if !is_clean {
        eprintln!("{target}: failed; see {}", log.display());
    }
    Ok(is_clean)
}
