//! `cargo xtask vm`: the whole-host tests, in QEMU on Debian's kernel.

mod image;
pub mod packages;
pub mod qemu;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};

use crate::{apt, process};

/// The programs that build and start the guest, or are copied into it, each with its package.
const PROGRAMS: [(&str, &str); 8] = [
    ("qemu-system-x86_64", "qemu-system-x86"),
    ("cpio", "cpio"),
    ("cc", "build-essential"),
    ("/usr/bin/setpriv", "util-linux"),
    ("/usr/bin/python3", "python3"),
    ("/usr/bin/ruby", "ruby"),
    ("/usr/bin/php", "php-cli"),
    ("/usr/bin/perl", "perl"),
];

#[derive(clap::Args, Default)]
pub struct Args {
    /// Boot the kernel in this package [default: Debian's linux-image-cloud-amd64]
    #[arg(long, value_name = "DEB")]
    kernel: Option<PathBuf>,
    /// Fail if the guest runs for longer [default: 15m]
    #[arg(long, value_name = "DURATION")]
    time_limit: Option<humantime::Duration>,
    /// Run only the tests whose names contain one of these
    filters: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let folder = prepare()?;
    let kernel = packages::kernel(&folder, args.kernel.as_deref())?;
    let busybox = packages::busybox(&folder)?;
    let tests = build_tests()?;
    let initramfs = image::build(&folder, &kernel, &busybox, &tests, &args.filters)?;
    let time_limit = args.time_limit.map_or(qemu::TIME_LIMIT, Into::into);
    qemu::run_tests(&kernel.image, &initramfs, time_limit)
}

/// Runs a shell script in a guest that has `program`, and returns what it printed.
pub fn run_script(cpus: u32, program: &Path, script: &str) -> Result<String> {
    let folder = prepare()?;
    let kernel = packages::kernel(&folder, None)?;
    let initramfs = image::for_script(&folder, &packages::busybox(&folder)?, program, script)?;
    let mut console = String::new();
    qemu::boot(&kernel.image, &initramfs, cpus, qemu::TIME_LIMIT, |line| {
        console.extend([line, "\n"]);
    })?;
    Ok(console)
}

/// Installs what is missing, and returns the folder for the guest's files.
fn prepare() -> Result<PathBuf> {
    let missing = (PROGRAMS.iter()).filter(|(program, _)| !process::is_installed(program));
    apt::install(&Vec::from_iter(missing.map(|&(_, package)| package)))?;
    let folder = process::target_dir()?.join("vm");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Builds the guest's tests, with flamectl and flamed, and returns the tests' path.
fn build_tests() -> Result<PathBuf> {
    let mut cargo = process::cargo();
    cargo.args(["build", "--workspace", "--locked", "--message-format"]);
    // flamed is built for its own tests, as `cargo test` builds it.
    cargo.args(["json-render-diagnostics", "--test=vm", "--test=daemon"]);
    let output = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the guest's tests do not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .map_while(Result::ok)
        .filter(|message| message["target"]["name"] == "vm")
        .find_map(|message| Some(message["executable"].as_str()?.into()))
        .context("cargo did not say where the guest's tests are")
}
