//! Parsing ELF files in a helper process without privileges.
//!
//! The files belong to any user, and one that is truncated while it is mapped raises SIGBUS. So the
//! sampler opens them and hands over descriptors, checks the answers, and restarts the helper when
//! it dies or takes too long.

mod allocator;
mod build;
mod client;
mod confine;
mod helper;
mod kept;
mod messages;
mod retry;
mod wire;

pub(crate) use allocator::Allocator;
pub(crate) use client::Parser;
pub use helper::run_helper_if_requested;
pub(crate) use retry::{RETRY_AFTER, Retry};
