//! What the tests of this workspace share.

mod kernel_source;
mod live;
pub mod stress;
mod ticks;
mod tools;

pub use kernel_source::kernel_source_hash;
pub use live::{Live, live};
pub use ticks::Ticks;
pub use tools::tool;
