//! Unpacking programs of another Debian release, with all that they need, into a folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{apt, process};

/// Runs the program of its own name as a container would, in place of this system's `/usr`.
const LAUNCHER: &str = r#"#!/bin/sh
exec unshare --mount sh -ec 'mount --bind "$0" /usr; PATH=/usr/bin:/usr/sbin exec "$@"' \
    "$(dirname "$0")/../usr" "$(basename "$0")" "$@"
"#;

/// Gives `root` these packages of `release`, and each of `programs` in `bin` for root to run, unless it has them.
pub fn unpack(root: &Path, release: &str, packages: &[&str], programs: &[&str]) -> Result<()> {
    let launchers = Vec::from_iter(programs.iter().map(|it| root.join("bin").join(it)));
    if launchers.iter().all(|it| it.exists()) {
        return Ok(());
    }
    eprintln!(
        "xtask: unpacking {packages:?} of Debian {release} into {}",
        root.display()
    );
    let state = tempfile::tempdir()?;
    let state = state.path();
    fs::write(
        state.join("sources.list"),
        format!("deb {} {release} main\n", mirror()?),
    )?;
    fs::write(state.join("status"), "")?;
    let apt_get = || {
        let mut apt_get = Command::new("apt-get");
        apt_get.args(["-qq", "-oAPT::Sandbox::User=root"]);
        for (option, name) in [
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "parts"),
            ("State::Status", "status"),
            ("State::Lists", "lists"),
            ("Cache", ""),
            ("Cache::Archives", "archives"),
        ] {
            apt_get.arg(format!("-oDir::{option}={}", state.join(name).display()));
        }
        apt_get
    };
    for folder in ["archives/partial", "lists/partial", "parts"] {
        fs::create_dir_all(state.join(folder))?;
    }
    process::run(apt_get().arg("update"))?;
    process::run(
        apt_get()
            .args(["install", "--download-only", "--no-install-recommends"])
            .args(packages),
    )?;
    fs::create_dir_all(root.join("bin"))?;
    for entry in fs::read_dir(state.join("archives"))? {
        let package = entry?.path();
        if package.extension().is_some_and(|it| it == "deb") {
            process::run(Command::new("dpkg-deb").arg("-x").arg(package).arg(root))?;
        }
    }
    for launcher in launchers {
        fs::write(&launcher, LAUNCHER)?;
        fs::set_permissions(launcher, PermissionsExt::from_mode(0o755))?;
    }
    Ok(())
}

/// The one that this system installs from.
fn mirror() -> Result<String> {
    apt::update()?;
    let query = ["indextargets", "--format=$(REPO_URI)", "Label: Debian"];
    let mirrors = process::output(Command::new("apt-get").args(query))?;
    let first = mirrors.lines().next().map(Into::into);
    first.context("this system has no Debian mirror; run this on Debian")
}
