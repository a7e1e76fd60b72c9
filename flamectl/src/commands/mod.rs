//! The subcommands.

pub mod changes;
pub mod collapse;
pub mod completions;
pub mod diff;
pub mod diff_folded;
#[cfg(feature = "record")]
pub mod doctor;
pub mod flamegraph;
pub mod import;
#[cfg(feature = "record")]
pub mod record;
pub mod source;
pub mod status;
pub mod top;
pub mod ui;
