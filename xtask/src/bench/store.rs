//! The store, with a replayed history.

use std::path::PathBuf;

use anyhow::Result;

use super::programs;
use crate::process::{self, as_root, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// How much history to replay
    #[arg(long, default_value_t = 168, value_parser = clap::value_parser!(u32).range(3..=720))]
    hours: u32,
    /// Keep the store in this folder, and use the one that is there
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let release = programs::product()?;
    let mut unshare = as_root("unshare", "run flamed in a PID namespace of its own")?;
    unshare.args(["--pid", "--fork", "--mount-proc", "--kill-child"]);
    unshare.arg(release.join("examples/store-bench"));
    unshare.arg(target_dir()?).arg(args.hours.to_string());
    if let Some(folder) = &args.keep {
        unshare.arg("--keep").arg(folder);
    }
    process::run(&mut unshare)
}
