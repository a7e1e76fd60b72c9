//! Installing programs from conda-forge, for what Debian lacks or has in one version only.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process;

/// Makes `prefix` an environment with the package `spec`, unless it has `bin/PROGRAM` already.
pub fn install(prefix: &Path, spec: &str, program: &str) -> Result<()> {
    if prefix.join("bin").join(program).exists() {
        return Ok(());
    }
    ensure!(
        process::is_installed("micromamba"),
        "{spec} comes from conda-forge; install micromamba and run this again"
    );
    eprintln!("xtask: installing {spec} into {}", prefix.display());
    process::run(
        Command::new("micromamba")
            .args([
                "create",
                "--yes",
                "--quiet",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(prefix)
            .arg(spec),
    )
}
