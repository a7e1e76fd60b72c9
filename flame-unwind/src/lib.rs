//! Stack unwinding from compact tables, and the making of those from ELF files.
//!
//! [`walk`] and the step in [`arch`] are `no_std`: the same code runs in the kernel and in user
//! space. The `std` feature adds reading a binary and building its table.
//!
//! This crate is internal to flamed; its interface may change in any release.
#![cfg_attr(not(feature = "std"), no_std)]

pub mod arch;
pub mod walk;

#[cfg(feature = "std")]
mod coverage;
#[cfg(feature = "std")]
mod elf;
#[cfg(feature = "std")]
pub mod go;
#[cfg(feature = "std")]
pub mod relocations;
#[cfg(feature = "std")]
pub mod table;

#[cfg(feature = "std")]
pub use coverage::Piece;
#[cfg(feature = "std")]
pub use elf::{Elf, Error, Identity};
