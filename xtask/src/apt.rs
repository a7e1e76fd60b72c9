//! Installing Debian and Ubuntu packages.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::process;

/// Installs those of `packages` that are not installed yet.
pub fn install(packages: &[&str]) -> Result<()> {
    let mut missing = packages.to_vec();
    missing.retain(|package| !is_installed(package));
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    ensure!(
        process::is_installed("apt-get"),
        "this system has no apt-get; install its equivalents of these Debian packages: {names}"
    );
    eprintln!("xtask: installing {names}");
    update()?;
    process::run(
        process::as_root("env", "install packages")?
            .args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "install"])
            .args(["-qq", "--yes", "--no-install-recommends"])
            .args(missing),
    )
}

/// Fetches the lists of packages.
pub fn update() -> Result<()> {
    process::run(process::as_root("apt-get", "update the package lists")?.args(["update", "-qq"]))
}

fn is_installed(package: &str) -> bool {
    let query = Command::new("dpkg-query")
        .args(["--show", "--showformat=${db:Status-Status}", package])
        .output();
    query.is_ok_and(|output| output.stdout.starts_with(b"installed"))
}
