//! What the tests of this workspace share.

mod disguise;
mod kernel_source;
mod live;
pub mod stress;
mod targets;
mod ticks;
mod tools;

pub use disguise::{UNKNOWN_JVM, UNKNOWN_NODE};
pub use kernel_source::kernel_source_hash;
pub use live::{Live, live};
pub use targets::Targets;
pub use ticks::Ticks;
pub use tools::tool;
