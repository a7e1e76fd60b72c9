//! Verdicts on incidents that are planted in real programs.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::programs;
use crate::apt;
use crate::process::{self, as_root, cargo};

/// Each with its package.
const PROGRAMS: [(&str, &str); 8] = [
    ("cc", "build-essential"),
    ("go", "golang-go"),
    ("javac", "default-jdk-headless"),
    ("node", "nodejs"),
    ("/usr/sbin/nginx", "nginx-light"),
    ("pg_ctlcluster", "postgresql"),
    ("/usr/bin/python3", "python3"),
    ("redis-server", "redis-server"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Keep the recordings in this folder, and judge those that are there again
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Plant only the incidents of waits and memory
    #[arg(long)]
    no_cpu: bool,
}

pub fn run(args: &Args) -> Result<()> {
    // A server that the machine has under another package's name must not be turned off.
    let missing = PROGRAMS
        .iter()
        .filter(|(program, _)| !process::is_installed(program));
    apt::install(&Vec::from_iter(missing.map(|&(_, package)| package)))?;
    let release = programs::product()?;
    let mut unshare = as_root("unshare", "run flamed in a PID namespace of its own")?;
    unshare.args(["--pid", "--fork", "--mount-proc", "--kill-child", "env"]);
    // It builds a program with the toolchain of whoever runs this.
    let toolchain = std::path::Path::new(cargo().get_program()).with_file_name("");
    let path = env::var("PATH").unwrap_or_default();
    unshare.arg(format!("PATH={}:{path}", toolchain.display()));
    unshare.arg(release.join("examples/incidents-bench"));
    if let Some(folder) = &args.keep {
        unshare.arg("--keep").arg(folder);
    }
    process::run(unshare.args(args.no_cpu.then_some("--no-cpu")))?;
    if args.no_cpu {
        return Ok(());
    }

    let mut trials = cargo();
    trials.args(["test", "--workspace", "--test=analysis", "--", "--ignored"]);
    process::run(trials.args(["--nocapture", "resampled::growth"]))
}
