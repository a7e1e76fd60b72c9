//! From a sample's addresses to named frames, for the daemon, `record`, a program that samples
//! itself and `perf.data` alike.
//!
//! This crate is internal to flamed; its interface may change in any release.

mod binary;
mod debug_file;
mod image;
pub mod jit;
pub mod kernel;
mod names;
pub mod perf;
mod space;
mod walk;

pub use binary::{Binary, open_regular};
pub use debug_file::{DEBUG_FOLDER, debug_file_paths, describes, hex};
pub use image::Image;
pub use names::{
    DebugPart, Function, FunctionStart, Location, PartKind, Symbolizer, unnamed_frame,
};
pub use space::{AddressSpace, Mapping};
pub use walk::{StackCopy, StackPages, UserFrame, Walk};
