//! Stack unwinding from compact tables, and the names of code in ELF files.
//!
//! [`walk`] is `no_std`: the same step runs in the kernel and in user space. The `std` feature adds
//! what a binary tells us: its unwind table and its names.
//!
//! This crate is internal to flamed; its interface may change in any release.
#![cfg_attr(not(feature = "std"), no_std)]

pub mod walk;

#[cfg(feature = "std")]
mod code;
#[cfg(all(feature = "std", unix))]
mod debug_file;
#[cfg(feature = "std")]
mod elf;
#[cfg(feature = "std")]
mod exits;
#[cfg(feature = "std")]
mod go;
#[cfg(feature = "std")]
pub mod names;
#[cfg(feature = "std")]
pub mod perf;
#[cfg(feature = "std")]
mod python;
#[cfg(feature = "std")]
pub mod table;

#[cfg(feature = "std")]
pub use elf::{Elf, Error, Identity};
#[cfg(feature = "std")]
pub use exits::{Exit, exits};
#[cfg(feature = "std")]
pub use python::find_python;
