//! The Debian packages that only the guest uses. They are unpacked, never installed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{apt, process};

const KERNEL: &str = "linux-image-cloud-amd64";

pub struct Kernel {
    pub image: PathBuf,
    /// The folder that holds `drivers/`, `fs/` and so on.
    pub modules: PathBuf,
}

pub fn kernel(folder: &Path, package: Option<&Path>) -> Result<Kernel> {
    let root = match package {
        Some(package) => unpack(package, &folder.join("chosen-kernel"))?,
        None => fetch(folder, "kernel", current_kernel_package)?,
    };
    let image = only_entry(&root.join("boot"), "vmlinuz-")?;
    let modules = only_entry(&root.join("lib/modules"), "")
        .or_else(|_| only_entry(&root.join("usr/lib/modules"), ""))?;
    Ok(Kernel {
        image,
        modules: modules.join("kernel"),
    })
}

pub fn busybox(folder: &Path) -> Result<PathBuf> {
    let root = fetch(folder, "busybox", || Ok("busybox-static".into()))?;
    only_entry(&root.join("bin"), "busybox")
        .or_else(|_| only_entry(&root.join("usr/bin"), "busybox"))
}

fn current_kernel_package() -> Result<String> {
    let depends = Command::new("apt-cache")
        .args(["depends", KERNEL])
        .output()?;
    let depends = String::from_utf8_lossy(&depends.stdout);
    let package = (depends.split_whitespace())
        .find(|word| word.starts_with("linux-image-") && *word != KERNEL);
    package.map(Into::into).with_context(|| {
        format!("this system has no {KERNEL}; download Debian's and pass it with --kernel")
    })
}

/// The files of a package in `folder/name`, where they stay for the next run.
fn fetch(folder: &Path, name: &str, package: fn() -> Result<String>) -> Result<PathBuf> {
    let root = folder.join(name);
    if root.exists() {
        return Ok(root);
    }
    apt::update()?;
    let download = empty_folder(folder.join("download"))?;
    process::run(
        Command::new("apt-get")
            .args(["download", "-qq", "-oAPT::Sandbox::User=root", &package()?])
            .current_dir(&download),
    )?;
    let unpacked = unpack(&only_entry(&download, "")?, &download.join("files"))?;
    fs::rename(unpacked, &root)?;
    fs::remove_dir_all(download)?;
    Ok(root)
}

fn unpack(package: &Path, root: &Path) -> Result<PathBuf> {
    let root = empty_folder(root.into())?;
    process::run(Command::new("dpkg-deb").arg("-x").arg(package).arg(&root))?;
    Ok(root)
}

pub fn empty_folder(path: PathBuf) -> Result<PathBuf> {
    if path.exists() {
        fs::remove_dir_all(&path)?;
    }
    fs::create_dir_all(&path)?;
    Ok(path)
}

fn only_entry(folder: &Path, prefix: &str) -> Result<PathBuf> {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entry = entries.find(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let entry = entry.with_context(|| format!("there is no {}/{prefix}*", folder.display()))?;
    Ok(entry.path())
}
