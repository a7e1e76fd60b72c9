//! Writing `flamectl/link-order.ld` from the functions that a run of `collapse` calls.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use regex::Regex;

use crate::{apt, process};

const HEAD: &str = "/* Written by `cargo xtask bench collapse --link-order`. See build.rs. */
SECTIONS { .text.hot : {
";
const TAIL: &str = "} } INSERT BEFORE .text;\n";

pub fn write(flamectl: &Path, input: &Path) -> Result<()> {
    apt::install(&["valgrind"])?;
    let calls = tempfile::NamedTempFile::new()?;
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--tool=callgrind", "--demangle=no"]);
    valgrind.args(["--compress-strings=no", "--separate-recs=1"]);
    valgrind.arg(format!("--callgrind-out-file={}", calls.path().display()));
    valgrind.arg(flamectl).arg("collapse").arg(input);
    process::run(valgrind.arg("--nthreads=2").stdout(Stdio::null()))?;

    // Hashes change with every compiler and dependency, in both of Rust's manglings.
    let hash = Regex::new(r"17h[0-9a-f]{16}E.*|\.llvm\..*|Cs[0-9A-Za-z]+_")?;
    let calls = fs::read_to_string(calls)?;
    let names = calls.lines().filter_map(|line| line.strip_prefix("fn="));
    let of_rust = names.filter(|name| name.starts_with("_ZN") || name.starts_with("_R"));
    let lines = of_rust.map(|name| format!("*(.text*.{})\n", hash.replace_all(name, "*")));
    let lines = String::from_iter(BTreeSet::from_iter(lines));
    let path = process::workspace_root().join("flamectl/link-order.ld");
    Ok(fs::write(path, [HEAD, &lines, TAIL].concat())?)
}
