//! The subcommands.

pub mod collapse;
pub mod completions;
pub mod diff;
pub mod flamegraph;
#[cfg(feature = "record")]
pub mod record;
pub mod status;
pub mod top;
