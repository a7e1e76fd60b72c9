//! Reading the frames of interpreters and virtual machines, each in a folder of its own.
//!
//! A runtime has a [`Walker`], which is `no_std` and runs in the kernel. With the `std` feature it
//! also has a reader, which knows its files and decodes what the walker has copied.
//!
//! This crate is internal to flamed; its interface may change in any release.
#![cfg_attr(not(feature = "std"), no_std)]

mod python;
mod registry;
mod walker;

#[cfg(feature = "std")]
mod inspection;
#[cfg(feature = "std")]
mod placement;
#[cfg(feature = "std")]
mod reader;

#[cfg(feature = "std")]
pub use inspection::Inspection;
#[cfg(feature = "std")]
pub use placement::native_callers;
#[cfg(feature = "std")]
pub use reader::{Finding, Function, Reader};
#[cfg(feature = "std")]
pub use registry::reader;
pub use registry::{WalkerUser, with_walker};
pub use walker::{
    Description, Frame, Layout, PART_BYTES, Runtime, Span, Step, Walker, WalkerState, mix,
};
