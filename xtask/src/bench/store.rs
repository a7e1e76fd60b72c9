//! The store, with a replayed history.

use anyhow::Result;

use super::programs;
use crate::process::{self, as_root, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// How much history to replay
    #[arg(long, default_value_t = 168, value_parser = clap::value_parser!(u32).range(3..=720))]
    hours: u32,
}

pub fn run(args: &Args) -> Result<()> {
    let release = programs::build(&["--bin=flamed", "--bin=flamectl", "--example=store-bench"])?;
    let mut unshare = as_root("unshare", "run flamed in a PID namespace of its own")?;
    unshare.args(["--pid", "--fork", "--mount-proc", "--kill-child"]);
    unshare.arg(release.join("examples/store-bench"));
    process::run(unshare.arg(target_dir()?).arg(args.hours.to_string()))
}
