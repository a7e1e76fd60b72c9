//! The programs that are measured.

use std::path::PathBuf;

use anyhow::Result;

use crate::process::{self, cargo, target_dir};

pub const INFERNO_VERSION: &str = "0.12.8";

/// Builds these targets for release, and returns their folder.
pub fn build(targets: &[&str]) -> Result<PathBuf> {
    process::run(
        cargo()
            .args(["build", "--release", "--workspace"])
            .args(targets),
    )?;
    Ok(target_dir()?.join("release"))
}

/// Always together, as another choice of targets has other features and is built anew.
pub fn product() -> Result<PathBuf> {
    build(&[
        "--bin=flamed",
        "--bin=flamectl",
        "--example=store-bench",
        "--example=incidents-bench",
    ])
}

pub fn flamectl() -> Result<PathBuf> {
    Ok(product()?.join("flamectl"))
}

/// One of inferno's programs, such as `inferno-flamegraph`.
pub fn inferno(program: &str) -> Result<PathBuf> {
    let root = target_dir()?.join("peers");
    let path = root.join("bin").join(program);
    if !path.exists() {
        let package = format!("inferno@{INFERNO_VERSION}");
        process::run(
            cargo()
                .args(["install", "--locked", &package, "--root"])
                .arg(root),
        )?;
    }
    Ok(path)
}
