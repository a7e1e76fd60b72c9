//! `cargo xtask layouts`: writes `versions.rs` for each runtime that does not describe its own layouts.
//!
//! The runtime's C file here is built with each version's headers. It prints the version's number,
//! and then `field: value,` for each field.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::interpreters::{self, Interpreter, Source};
use crate::process;

/// Returns what the C file prints for an interpreter in a folder, or `None` if it has no headers. It may
/// write to the last path.
type Probe = fn(&Interpreter, &Path, &Path) -> Result<Option<String>>;

const PROBES: [(&str, Probe); 2] = [("ruby", ruby), ("perl", perl)];

#[derive(clap::Args)]
pub struct Args {
    /// Only check that the committed tables are right
    #[arg(long)]
    pub check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    for (runtime, probe) in PROBES {
        let file = format!("flame-runtimes/src/{runtime}/versions.rs");
        let (path, table) = (
            process::workspace_root().join(&file),
            table(runtime, probe)?,
        );
        if args.check {
            ensure!(
                fs::read_to_string(path)? == table,
                "{file} is not what the runtime says; run `cargo xtask layouts` and `cargo xtask ebpf`"
            );
        } else {
            fs::write(path, table)?;
        }
    }
    Ok(())
}

fn table(runtime: &str, probe: Probe) -> Result<String> {
    let (scratch, mut rows) = (tempfile::tempdir()?, BTreeMap::new());
    for interpreter in interpreters::ALL.iter().filter(|it| it.0 == runtime) {
        let Some(printed) = probe(
            interpreter,
            &interpreter.install()?,
            &scratch.path().join("probe.so"),
        )?
        else {
            continue;
        };
        let (version, fields) = printed
            .split_once('\n')
            .context("the probe printed no version")?;
        let fields = Vec::from_iter(fields.lines()).join(" ");
        let row = format!(
            "    ({version}, Fields {{ {} }}),\n",
            fields.trim_end_matches(',')
        );
        rows.insert(version.parse::<u32>()?, row);
    }
    Ok(format!(
        "//! Written by `cargo xtask layouts`.\n\nuse super::layout::Fields;\n\n#[rustfmt::skip]\n\
         pub(super) const VERSIONS: &[(u32, Fields)] = &[\n{}];\n",
        String::from_iter(rows.into_values())
    ))
}

fn source(file: &str) -> PathBuf {
    process::workspace_root()
        .join("xtask/src/layouts")
        .join(file)
}

/// Ruby does not install the headers of its frames, so an extension measures them as it runs.
fn ruby(interpreter: &Interpreter, root: &Path, built: &Path) -> Result<Option<String>> {
    if !matches!(interpreter.2, Source::Conda) {
        return Ok(None);
    }
    let ruby = || Command::new(root.join("bin/ruby"));
    let script = "puts RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir')";
    let folders = process::output(ruby().args(["-e", script]))?;
    let mut cc = Command::new("cc");
    cc.args(folders.lines().flat_map(|it| ["-isystem", it]));
    process::run(
        cc.args(["-shared", "-fPIC", "-Wall", "-Werror", "-o"])
            .arg(built)
            .arg(source("ruby.c")),
    )?;
    let script =
        "class Shop; def self.nest(n) = n > 0 ? nest(n - 1) : measure(Shop); end; Shop.nest(3)";
    process::output(ruby().arg("-r").arg(built).args(["-e", script])).map(Some)
}

fn perl(_: &Interpreter, root: &Path, built: &Path) -> Result<Option<String>> {
    let headers = process::output(
        Command::new("find")
            .arg("-H")
            .arg(root)
            .args(["-name", "CORE"]),
    )?;
    let mut cc = Command::new("cc");
    cc.args(headers.lines().flat_map(|it| ["-isystem", it]));
    cc.args(["-O", "-D_GNU_SOURCE", "-Wall", "-Werror", "-o"]);
    process::run(cc.arg(built).arg(source("perl.c")))?;
    process::output(&mut Command::new(built)).map(Some)
}
