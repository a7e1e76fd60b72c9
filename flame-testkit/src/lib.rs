//! What the tests of this workspace share.

mod live;

pub use live::{Live, live};
