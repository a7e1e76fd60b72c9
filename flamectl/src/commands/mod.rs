//! The subcommands.

pub mod collapse;
pub mod completions;
pub mod diff;
pub mod flamegraph;
pub mod status;
pub mod top;
