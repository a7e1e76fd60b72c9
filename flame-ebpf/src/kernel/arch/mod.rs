//! All that depends on the instruction set.

mod x86_64;

pub use x86_64::*;
