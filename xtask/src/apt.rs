//! Installing Debian and Ubuntu packages.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::process;

/// These packages start servers that nobody has asked for. Tests start their own.
const UNWANTED_SERVICES: [(&str, &str); 3] = [
    ("clickhouse-server", "clickhouse-server"),
    ("nginx-light", "nginx"),
    ("postgresql", "postgresql"),
];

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
            .args(&missing),
    )?;
    for (_, service) in UNWANTED_SERVICES
        .iter()
        .filter(|it| missing.contains(&it.0))
    {
        for (program, action) in [("invoke-rc.d", "stop"), ("update-rc.d", "disable")] {
            let mut command = process::as_root(program, "turn off the package's own server")?;
            process::run(command.args([service, action]))?;
        }
    }
    Ok(())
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
