//! Keeping up with the perf maps and jitdump files of running processes.

mod follower;
mod jvm;
mod names;
mod process;

pub(crate) use names::JitNames;
pub(crate) use process::JitProcess;
