//! What the tests of this workspace share.

mod kernel_source;
mod live;
pub mod stress;
mod tools;

pub use kernel_source::kernel_source_hash;
pub use live::{Live, live};
pub use tools::tool;
