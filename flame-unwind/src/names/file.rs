//! Names of the code in one executable or library.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::PathBuf;

use blazesym::symbolize::{self, CodeInfo, Input, Sym, Symbolizer};

use super::demangle::demangle;
use super::{Function, FunctionStart, Location};
use crate::table::eh_frame;
use crate::{Elf, Error};

/// A file to read symbols from: the binary itself or its separate debug file.
pub struct Source {
    /// Where blazesym can open it.
    pub path: PathBuf,
    /// Whether to read DWARF for inlined functions and lines, which takes far more memory.
    pub use_dwarf: bool,
}

/// Names instructions of one file. It holds on to all that it has parsed, so drop it when done.
pub struct FileNamer {
    symbolizer: Symbolizer,
    sources: Vec<Source>,
    /// Ascending; read only once some code turns out to have no symbol with a size.
    unwind_ranges: OnceCell<Vec<Range<u64>>>,
}

impl FileNamer {
    /// A namer that asks each of `sources` in turn.
    pub fn new(sources: Vec<Source>) -> Self {
        // The caller finds debug files, in the right mount namespace.
        let no_folders: [PathBuf; 0] = [];
        Self {
            symbolizer: Symbolizer::builder()
                .enable_auto_reload(false)
                .set_debug_dirs(Some(no_folders))
                .build(),
            sources,
            unwind_ranges: OnceCell::new(),
        }
    }

    /// Names the instruction at `file_offset` of `elf`, the file that the sources describe.
    pub fn locate(&self, elf: &Elf<'_>, file_offset: u64) -> Location {
        let Some(address) = elf.code_address(file_offset) else {
            return Location::unknown(file_offset);
        };
        let found = self
            .find_symbol(elf, address)
            .or_else(|| self.find_unnamed(elf, address));
        let Some(found) = found else {
            return Location::unknown(file_offset);
        };
        let applies_to = elf
            .code_offsets(&found.applies_to)
            .filter(|offsets| offsets.contains(&file_offset));
        let start_offsets = elf.code_offsets(&(found.start..found.start));
        Location {
            applies_to: applies_to.unwrap_or(file_offset..file_offset + 1),
            function_start: start_offsets.map(|offsets| FunctionStart {
                address: found.start,
                file_offset: offsets.start,
            }),
            functions: found.functions,
        }
    }

    fn find_symbol(&self, elf: &Elf<'_>, address: u64) -> Option<Found> {
        self.sources.iter().find_map(|source| {
            // Damaged DWARF costs the lines, not the names.
            let symbol = self
                .symbolize(source, source.use_dwarf, address)
                .or_else(|_| self.symbolize(source, false, address))
                .ok()
                .flatten()
                .filter(|symbol| !symbol.name.is_empty())?;
            let function = match symbol.size {
                Some(size) => symbol.addr..symbol.addr.saturating_add(size as u64),
                // DWARF gives no size for a function in several pieces, but has placed the address.
                None if symbol.code_info.is_some() && symbol.addr == 0 => address..address + 1,
                // An assembly label names only the function that starts at it, never a neighbour.
                None => self
                    .unwind_range(elf, address)
                    .filter(|range| range.start == symbol.addr)?,
            };
            Some(Found {
                start: function.start,
                applies_to: if source.use_dwarf {
                    address..address + 1
                } else {
                    function
                },
                functions: functions_of(&symbol),
            })
        })
    }

    fn find_unnamed(&self, elf: &Elf<'_>, address: u64) -> Option<Found> {
        let function = self.unwind_range(elf, address)?;
        Some(Found {
            start: function.start,
            applies_to: function,
            functions: Vec::new(),
        })
    }

    fn symbolize(
        &self,
        source: &Source,
        use_dwarf: bool,
        address: u64,
    ) -> Result<Option<Sym<'_>>, Error> {
        let mut file = symbolize::source::Elf::new(&source.path);
        file.debug_syms = use_dwarf;
        let source = symbolize::source::Source::Elf(file);
        let input = Input::VirtOffset(address);
        Ok(self.symbolizer.symbolize_single(&source, input)?.into_sym())
    }

    fn unwind_range(&self, elf: &Elf<'_>, address: u64) -> Option<Range<u64>> {
        let ranges = self.unwind_ranges.get_or_init(|| {
            let mut ranges = eh_frame::function_ranges(elf);
            ranges.sort_unstable_by_key(|range| range.start);
            ranges
        });
        let before = &ranges[..ranges.partition_point(|range| range.start <= address)];
        before
            .last()
            .filter(|range| range.contains(&address))
            .cloned()
    }
}

/// A [`Location`] in virtual addresses.
struct Found {
    start: u64,
    applies_to: Range<u64>,
    functions: Vec<Function>,
}

fn functions_of(symbol: &Sym<'_>) -> Vec<Function> {
    let function = |name: &str, place: Option<&CodeInfo<'_>>| Function {
        name: demangle(name),
        file: place.map_or_else(String::new, |place| {
            let path = place.to_path();
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        }),
        line: place.and_then(|place| place.line).unwrap_or(0),
    };
    let inlined = symbol.inlined.iter();
    std::iter::once(function(&symbol.name, symbol.code_info.as_deref()))
        .chain(inlined.map(|inner| function(&inner.name, inner.code_info.as_ref())))
        .collect()
}
