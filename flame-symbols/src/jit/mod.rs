//! Names for code made at run time, from the perf maps and jitdump files that runtimes write.

mod code_index;
pub mod dump;
pub mod perf_map;
mod symbol;

pub use code_index::CodeIndex;
