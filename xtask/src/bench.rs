//! `cargo xtask bench`.

use anyhow::Result;

use crate::process::{self, as_root, cargo, target_dir};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// Size, query times and memory with the history of a 16-core host
    Store {
        /// How much history to replay
        #[arg(long, default_value_t = 168, value_parser = clap::value_parser!(u32).range(3..=720))]
        hours: u32,
    },
}

pub fn run(args: &Args) -> Result<()> {
    let Benchmark::Store { hours } = args.benchmark;
    let programs = ["--bin=flamed", "--bin=flamectl", "--example=store-bench"];
    process::run(
        cargo()
            .args(["build", "--release", "--workspace"])
            .args(programs),
    )?;
    let target = target_dir()?;
    let mut unshare = as_root("unshare", "run flamed in a PID namespace of its own")?;
    unshare.args(["--pid", "--fork", "--mount-proc", "--kill-child"]);
    unshare.arg(target.join("release/examples/store-bench"));
    process::run(unshare.arg(target).arg(hours.to_string()))
}
