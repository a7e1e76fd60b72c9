//! Names for code made at run time, from the perf maps and jitdump files that runtimes write.

mod code_index;
mod dump;
mod follower;
mod jvm;
mod names;
mod perf_map;
mod process;
mod symbol;

pub(crate) use names::JitNames;
pub(crate) use process::JitProcess;
