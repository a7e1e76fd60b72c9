//! What is at an address of this process or of the kernel.

use std::fmt;
use std::sync::Arc;

use flame_profile::FrameKind;
use flame_symbols::{Location, kernel, unnamed_frame};
use flame_unwind::walk::{CodeAddress, FileOffset};
use foldhash::HashMap;

use super::walker::binary_of;
use crate::track::{AddressSpace, MappedFile};

/// The code at an address. It displays as `libc.so.6!qsort+0x1f`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// The file's name without its folder, or `kernel`, `vdso`, or `anonymous` for generated code.
    pub module: String,
    /// Demangled. `None` where the module has no symbol for the address.
    pub function: Option<String>,
    /// From the start of the function. Without a function it is the offset in the file, or the
    /// address itself where there is no file.
    pub offset: u64,
    kind: FrameKind,
    /// Of the function, as `objdump` shows it. The unwind table knows it even without a name.
    start: Option<u64>,
}

impl fmt::Display for Symbol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.function {
            Some(function) => write!(formatter, "{}!{function}+{:#x}", self.module, self.offset),
            None => write!(formatter, "{}+{:#x}", self.module, self.offset),
        }
    }
}

impl Symbol {
    /// Its frame in a profile, by the name that `flamectl record` gives it.
    pub(super) fn frame(&self) -> (String, FrameKind) {
        let unnamed = || unnamed_frame(&self.module, self.start);
        (self.function.clone().unwrap_or_else(unnamed), self.kind)
    }

    fn unnamed(module: &str, kind: FrameKind, offset: u64) -> Self {
        Self {
            module: module.into(),
            function: None,
            offset,
            kind,
            start: None,
        }
    }

    fn in_file(file: &MappedFile, offset: FileOffset, location: Location) -> Self {
        let mut symbol = Self::unnamed(&file.module, FrameKind::Native, offset.0);
        symbol.start = location.function_start.map(|start| start.address);
        if let Some(function) = location.functions.first() {
            symbol.function = Some(function.name.clone());
            symbol.offset = location.offset_in_function(offset).unwrap_or(0);
        }
        symbol
    }
}

/// An address apart from where its file was mapped, since another library can take that place.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum CodeSite {
    File(Arc<MappedFile>, FileOffset),
    Kernel(CodeAddress),
    Generated(u64),
}

impl CodeSite {
    pub fn of(address: u64, space: &AddressSpace) -> Option<Self> {
        if address.cast_signed() < 0 {
            return Some(Self::Kernel(CodeAddress(address)));
        }
        let mapping = space.find(CodeAddress(address))?;
        Some(match mapping.file() {
            Some(file) => Self::File(Arc::clone(file), mapping.file_offset(CodeAddress(address))),
            None => Self::Generated(address),
        })
    }
}

/// Reads each file's symbols once for all of `places`, which are distinct.
pub(super) fn resolve(places: impl IntoIterator<Item = CodeSite>) -> HashMap<CodeSite, Symbol> {
    let mut symbols = HashMap::default();
    let mut in_files: HashMap<Arc<MappedFile>, Vec<FileOffset>> = HashMap::default();
    let mut in_kernel = Vec::new();
    for place in places {
        match place {
            CodeSite::File(file, offset) => in_files.entry(file).or_default().push(offset),
            CodeSite::Kernel(address) => in_kernel.push(address),
            CodeSite::Generated(address) => {
                symbols.insert(place, Symbol::unnamed("anonymous", FrameKind::Jit, address));
            }
        }
    }
    for (file, offsets) in in_files {
        let mut locations = binary_of(&file).map(|it| it.locate(&offsets, &[]).into_iter());
        for &offset in &offsets {
            let location = locations.as_mut().and_then(Iterator::next);
            let symbol =
                Symbol::in_file(&file, offset, location.unwrap_or(Location::unknown(offset)));
            symbols.insert(CodeSite::File(Arc::clone(&file), offset), symbol);
        }
    }
    for (&address, name) in in_kernel.iter().zip(kernel::names(&in_kernel)) {
        let mut symbol = Symbol::unnamed("kernel", FrameKind::Kernel, address.0);
        if let Some((function, offset)) = name {
            (symbol.function, symbol.offset) = (Some(function), offset.into());
        }
        symbols.insert(CodeSite::Kernel(address), symbol);
    }
    symbols
}
