//! What is known of an instruction.

use std::ops::Range;

use flame_unwind::walk::FileOffset;
use flame_unwind::{Elf, Piece};
use serde::{Deserialize, Serialize};

/// What is known about one instruction of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// The file offsets for which the same answer holds. They include the one asked about.
    pub applies_to: Range<FileOffset>,
    /// Where the function starts, if a symbol or the unwind information tells.
    pub function_start: Option<FunctionStart>,
    /// The function and then those inlined into it, outermost first. Empty for code with no name.
    pub functions: Vec<Function>,
    /// For a function without a name, a hash of its code that a rebuild keeps; else 0.
    pub fingerprint: u32,
}

/// The first instruction of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionStart {
    /// The virtual address, as `objdump` shows it.
    pub address: u64,
    /// The position in the file.
    pub file_offset: FileOffset,
}

/// A function of the source code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// Demangled, without a hash or an argument list.
    pub name: String,
    /// The source file's path, or empty.
    pub file: String,
    /// The line that is running, or 0.
    pub line: u32,
    /// The line at which it is defined, or 0.
    pub start_line: u32,
}

/// What code without a name is called, given the address at which its function starts.
pub fn unnamed_frame(module: &str, start: Option<u64>) -> String {
    match start {
        Some(start) => format!("[{module}+{start:#x}]"),
        None => format!("[{module}]"),
    }
}

/// A [`Location`] in the file's own addresses.
pub(super) struct Found {
    pub start: u64,
    pub applies_to: Range<u64>,
    pub functions: Vec<Function>,
}

impl Found {
    pub fn of(piece: Piece, name: Option<String>) -> Self {
        Self {
            start: piece.function,
            applies_to: piece.addresses,
            functions: Vec::from_iter(name.map(|name| Function {
                name,
                file: String::new(),
                line: 0,
                start_line: 0,
            })),
        }
    }

    /// Adds what DWARF says of `address`. The symbol's name stays, as it is the same without DWARF.
    pub fn with_source(mut self, address: u64, mut functions: Vec<Function>) -> Self {
        if let Some(symbol) = self.functions.pop() {
            functions[0].name = symbol.name;
        }
        if functions[0].name.is_empty() {
            return self;
        }
        functions.retain(|it| !it.name.is_empty());
        Self {
            start: self.start,
            applies_to: address..address + 1,
            functions,
        }
    }
}

impl Location {
    /// The answer for an instruction about which nothing is known.
    pub fn unknown(offset: FileOffset) -> Self {
        Self {
            applies_to: offset..FileOffset(offset.0.saturating_add(1)),
            function_start: None,
            functions: Vec::new(),
            fingerprint: 0,
        }
    }

    /// How far into its function the instruction at `offset` is.
    pub fn offset_in_function(&self, offset: FileOffset) -> Option<u64> {
        offset.0.checked_sub(self.function_start?.file_offset.0)
    }

    pub(super) fn of(elf: &Elf<'_>, offset: FileOffset, found: Option<Found>) -> Self {
        let mut location = Self::unknown(offset);
        if let Some(found) = found {
            let applies_to = elf.code_offsets(&found.applies_to);
            let applies_to = applies_to.filter(|offsets| offsets.contains(&offset));
            location.applies_to = applies_to.unwrap_or(location.applies_to);
            location.function_start =
                elf.code_offset(found.start)
                    .map(|file_offset| FunctionStart {
                        address: found.start,
                        file_offset,
                    });
            location.functions = found.functions;
        }
        location
    }
}
