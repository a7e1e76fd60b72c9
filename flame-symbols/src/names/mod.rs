//! What the code in an ELF file is called.

mod debug_sections;
pub(crate) mod demangle;
mod dwarf;
mod exports;
mod go;
mod location;
mod mini_debug;
mod plt;
mod symbolizer;
mod symbols;

pub use dwarf::{DebugPart, PartKind};
pub use location::{Function, FunctionStart, Location, unnamed_frame};
pub use symbolizer::Symbolizer;
