//! The options that make Node and the JVM name their generated code.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

const NODE: &[&str] = &[
    "--perf-basic-prof",
    "--interpreted-frames-native-stack",
    // The first option would also leave an isolate-*.log in the current folder.
    "--no-logfile-per-isolate",
    "--logfile=/dev/null",
];
const JAVA: &[&str] = &[
    "-XX:+PreserveFramePointer",
    // JDKs before 16 would refuse to start with the last one.
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:+DumpPerfMapAtExit",
];

/// What to put before the arguments of `program`, whose own options then take precedence.
pub fn needed_by(program: &OsStr) -> &'static [&'static str] {
    match Path::new(program).file_name().and_then(OsStr::to_str) {
        Some("node" | "nodejs") => NODE,
        Some("java") => JAVA,
        _ => &[],
    }
}

pub fn command_with_flags(program: &OsStr, arguments: &[OsString]) -> Command {
    let mut command = Command::new(program);
    command.args(needed_by(program)).args(arguments);
    command
}
