//! All that depends on the instruction set. Each architecture's folder has the same files.

mod x86_64;

pub use x86_64::*;
