//! The watcher's findings and cost, on replayed days.

use anyhow::Result;

use crate::process::{self, cargo};

#[derive(clap::Args)]
pub struct Args {
    /// Replay so many days after the first
    #[arg(long, default_value_t = 14)]
    days: u32,
    /// Another number gives other days
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(Args { days, seed }: &Args) -> Result<()> {
    let mut cargo = cargo();
    cargo.args(["run", "--quiet", "--release", "--package=flame-analysis"]);
    cargo.args(["--example=watcher-bench", "--"]);
    process::run(cargo.args([format!("--days={days}"), format!("--seed={seed}")]))
}
