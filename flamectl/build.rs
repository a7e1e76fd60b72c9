//! Links the functions that fold a profile side by side. The kernel maps 64 KiB around each page that
//! is touched, so scattered through the program they would take megabytes more of memory.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, io, path};

const SCRIPT: &str = "link-order.ld";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={SCRIPT}");
    let argument = format!("-T{}", path::absolute(SCRIPT)?.display());
    if setting("PROFILE") == "release" && linker_takes(&argument)? {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// lld and GNU ld do, and mold and gold do not.
fn linker_takes(argument: &str) -> io::Result<bool> {
    let folder = PathBuf::from(setting("OUT_DIR"));
    fs::write(folder.join("probe.rs"), "fn main() {}")?;
    let flags = setting("CARGO_ENCODED_RUSTFLAGS");
    let status = Command::new(setting("RUSTC"))
        .arg(folder.join("probe.rs"))
        .args(["--target", &setting("TARGET"), "--out-dir"])
        .arg(folder)
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(flags.split_terminator('\x1f'))
        .arg(format!("-Clink-arg={argument}"))
        .stderr(Stdio::null())
        .status()?;
    Ok(status.success())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
