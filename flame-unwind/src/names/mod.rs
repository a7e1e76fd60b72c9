//! What the code at an address is called.

mod demangle;
mod exports;
mod file;
mod fingerprint;
mod go;
mod kernel;
pub(crate) mod plt;
mod scan;

use std::ops::Range;

pub use file::{FileNamer, Source};
pub use fingerprint::add_fingerprints;
pub use kernel::{KernelNamer, are_kernel_symbols_shown, parse_kernel_symbol};
pub use scan::locate_once;
use serde::{Deserialize, Serialize};

/// What is known about one instruction of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// The file offsets for which the same answer holds. They include the one asked about.
    pub applies_to: Range<u64>,
    /// Where the function starts, if a symbol or the unwind information tells.
    pub function_start: Option<FunctionStart>,
    /// The function and then those inlined into it, outermost first. Empty for code with no name.
    pub functions: Vec<Function>,
    /// What [`add_fingerprints`] makes of a function without a name; else 0.
    pub fingerprint: u32,
}

/// The first instruction of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionStart {
    /// The virtual address, as `objdump` shows it.
    pub address: u64,
    /// The position in the file.
    pub file_offset: u64,
}

/// A function of the source code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// Demangled, without a hash or an argument list.
    pub name: String,
    /// The source file's name, or empty.
    pub file: String,
    /// The line that is running, or 0.
    pub line: u32,
}

/// A [`Location`] in virtual addresses.
struct Found {
    start: u64,
    applies_to: Range<u64>,
    functions: Vec<Function>,
}

impl Found {
    fn whole(function: Range<u64>, name: Option<String>) -> Self {
        Self {
            start: function.start,
            applies_to: function,
            functions: Vec::from_iter(name.map(Function::named)),
        }
    }
}

impl Location {
    /// The answer for an instruction about which nothing is known.
    pub fn unknown(file_offset: u64) -> Self {
        Self {
            applies_to: file_offset..file_offset.saturating_add(1),
            function_start: None,
            functions: Vec::new(),
            fingerprint: 0,
        }
    }
}

impl Function {
    /// A function of which only the name is known.
    pub fn named(name: String) -> Self {
        Self {
            name,
            file: String::new(),
            line: 0,
        }
    }
}
