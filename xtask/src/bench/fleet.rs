//! A diff over a simulated fleet.

use std::process::Command;

use anyhow::Result;

use super::programs;
use crate::{
    apt,
    process::{self, target_dir},
};

pub fn run() -> Result<()> {
    apt::install(&["clickhouse-server", "util-linux"])?;
    let release = programs::build(&["--bin=flamed", "--bin=flamectl", "--example=fleet-bench"])?;
    process::run(Command::new(release.join("examples/fleet-bench")).arg(target_dir()?))
}
