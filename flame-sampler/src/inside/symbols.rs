//! What is at an address of this process or of the kernel.

use std::fmt;
use std::sync::Arc;

use flame_profile::FrameKind;
use flame_unwind::names::{KernelNamer, Location};
use foldhash::HashMap;

use super::binary;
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
        let name = match (&self.function, self.start) {
            (Some(function), _) => function.clone(),
            (None, Some(start)) => format!("[{}+{start:#x}]", self.module),
            (None, None) => format!("[{}]", self.module),
        };
        (name, self.kind)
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

    fn in_file(file: &MappedFile, file_offset: u64, location: Location) -> Self {
        let mut symbol = Self::unnamed(&file.module, FrameKind::Native, file_offset);
        symbol.start = location.function_start.map(|start| start.address);
        if let Some(function) = location.functions.into_iter().next() {
            symbol.function = Some(function.name);
            let start = location.function_start.map(|start| start.file_offset);
            symbol.offset = start.map_or(0, |start| file_offset.saturating_sub(start));
        }
        symbol
    }
}

/// An address apart from where its file was mapped, since another library can take that place.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Place {
    File(Arc<MappedFile>, u64),
    Kernel(u64),
    Generated(u64),
}

impl Place {
    pub fn of(address: u64, space: &AddressSpace) -> Option<Self> {
        if address.cast_signed() < 0 {
            return Some(Self::Kernel(address));
        }
        let mapping = space.find(address)?;
        Some(match mapping.file() {
            Some(file) => Self::File(Arc::clone(file), mapping.file_offset(address)),
            None => Self::Generated(address),
        })
    }
}

/// Reads each file's symbols once for all of `places`, which are distinct.
pub(super) fn resolve(places: impl IntoIterator<Item = Place>) -> HashMap<Place, Symbol> {
    let mut symbols = HashMap::default();
    let mut in_files: HashMap<Arc<MappedFile>, Vec<u64>> = HashMap::default();
    let mut in_kernel = Vec::new();
    for place in places {
        match place {
            Place::File(file, offset) => in_files.entry(file).or_default().push(offset),
            Place::Kernel(address) => in_kernel.push(address),
            Place::Generated(address) => {
                symbols.insert(place, Symbol::unnamed("anonymous", FrameKind::Jit, address));
            }
        }
    }
    for (file, offsets) in in_files {
        for (&offset, location) in offsets.iter().zip(binary::locate(&file, &offsets)) {
            let symbol = Symbol::in_file(&file, offset, location);
            symbols.insert(Place::File(Arc::clone(&file), offset), symbol);
        }
    }
    if !in_kernel.is_empty() {
        for (&address, name) in in_kernel
            .iter()
            .zip(KernelNamer::default().name(&in_kernel))
        {
            let mut symbol = Symbol::unnamed("kernel", FrameKind::Kernel, address);
            if let Some((function, offset)) = name {
                (symbol.function, symbol.offset) = (Some(function), offset.into());
            }
            symbols.insert(Place::Kernel(address), symbol);
        }
    }
    symbols
}
