//! x86-64.

pub mod machine;
pub mod perf;
pub mod registers;
pub mod rule;
pub mod step;

#[cfg(feature = "std")]
pub(crate) mod cfi;
#[cfg(feature = "std")]
pub mod code;
#[cfg(feature = "std")]
pub mod exits;
#[cfg(feature = "std")]
pub(crate) mod fibers;
#[cfg(feature = "std")]
pub mod fingerprint;
#[cfg(feature = "std")]
pub(crate) mod flow;
#[cfg(feature = "std")]
pub(crate) mod go;
#[cfg(feature = "std")]
pub mod plt;
#[cfg(feature = "std")]
pub(crate) mod stubs;
