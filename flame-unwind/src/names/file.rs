//! Names of the code in one executable or library.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::PathBuf;

use blazesym::symbolize::{self, CodeInfo, Input, Sym, Symbolizer};
use object::Object;

use super::demangle::demangle;
use super::exports::Exports;
use super::{Found, Function, FunctionStart, Location, go, plt};
use crate::table::{OnDemand, Piece};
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
    // Each is read at first need, and ascending.
    exports: OnceCell<Exports>,
    plt_stubs: OnceCell<Vec<(Range<u64>, String)>>,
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
            exports: OnceCell::new(),
            plt_stubs: OnceCell::new(),
        }
    }

    /// Names the instructions at `file_offsets` of `elf`, the file that the sources describe.
    pub fn locate(
        &self,
        elf: &Elf<'_>,
        analysis: &mut OnDemand,
        file_offsets: &[u64],
    ) -> Vec<Location> {
        let go_table = crate::go::Table::find(elf);
        let with_source = self.sources.iter().any(|source| source.use_dwarf);
        let plt = Vec::from_iter(elf.plt_sections());
        let mut find = |address| {
            if plt.iter().any(|section| section.contains(&address)) {
                return self.find_plt_stub(elf, address);
            }
            (go_table.as_ref())
                .and_then(|table| go::find(table, address, with_source))
                .or_else(|| self.find_symbol(elf, analysis, address))
                .or_else(|| Some(self.without_symbol(elf, analysis.piece_at(elf, address)?)))
        };
        let locate =
            |&offset| Self::in_file(elf, offset, elf.code_address(offset).and_then(&mut find));
        file_offsets.iter().map(locate).collect()
    }

    pub(super) fn in_file(elf: &Elf<'_>, file_offset: u64, found: Option<Found>) -> Location {
        let Some(found) = found else {
            return Location::unknown(file_offset);
        };
        let applies_to = elf
            .code_offsets(&found.applies_to)
            .filter(|offsets| offsets.contains(&file_offset));
        let start_offsets = elf.code_offsets(&(found.start..found.start));
        Location {
            applies_to: applies_to.unwrap_or(file_offset..file_offset.saturating_add(1)),
            function_start: start_offsets.map(|offsets| FunctionStart {
                address: found.start,
                file_offset: offsets.start,
            }),
            functions: found.functions,
            fingerprint: 0,
        }
    }

    fn find_symbol(&self, elf: &Elf<'_>, analysis: &mut OnDemand, address: u64) -> Option<Found> {
        // Asked for DWARF that a file lacks, blazesym would open its debug link without our checks.
        let may_have_dwarf = self.sources.len() > 1 || elf.object.has_debug_symbols();
        self.sources.iter().find_map(|source| {
            let use_dwarf = source.use_dwarf && may_have_dwarf;
            // Damaged DWARF costs the lines, not the names.
            let symbol = self
                .symbolize(source, use_dwarf, address)
                .or_else(|_| self.symbolize(source, false, address))
                .ok()
                .flatten()
                .filter(|symbol| !symbol.name.is_empty())?;
            let piece = match symbol.size {
                Some(size) => Piece::whole(symbol.addr..symbol.addr.saturating_add(size as u64)),
                // DWARF gives no size for a function in several pieces, but has placed the address.
                None if symbol.code_info.is_some() && symbol.addr == 0 => analysis
                    .piece_at(elf, address)
                    .unwrap_or(Piece::whole(address..address + 1)),
                // An assembly label names only the function that starts at it, never a neighbour.
                None => analysis
                    .piece_at(elf, address)
                    .filter(|piece| piece.function == symbol.addr)?,
            };
            let mut functions = functions_of(&symbol);
            (self.exports(elf)).improve(elf, piece.function, &mut functions[0].name);
            Some(Found {
                start: piece.function,
                applies_to: if use_dwarf {
                    address..address + 1
                } else {
                    piece.addresses
                },
                functions,
            })
        })
    }

    fn find_plt_stub(&self, elf: &Elf<'_>, address: u64) -> Option<Found> {
        let stubs = (self.plt_stubs).get_or_init(|| plt::stubs(elf, self.exports(elf)));
        let (addresses, name) = holding(stubs, address, |(addresses, _)| addresses)?;
        Some(Found::whole(addresses.clone(), Some(name.clone())))
    }

    fn without_symbol(&self, elf: &Elf<'_>, piece: Piece) -> Found {
        let name = self.exports(elf).vdso_wrapper_of(elf, piece.function);
        Found {
            start: piece.function,
            ..Found::whole(piece.addresses, name)
        }
    }

    fn exports(&self, elf: &Elf<'_>) -> &Exports {
        self.exports.get_or_init(|| Exports::of(elf))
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
}

/// The last of the ascending `items` to start at or before `address`, if it holds it.
pub(super) fn holding<T>(
    items: &[T],
    address: u64,
    range: impl Fn(&T) -> &Range<u64>,
) -> Option<&T> {
    let before = &items[..items.partition_point(|item| range(item).start <= address)];
    before.last().filter(|item| range(item).contains(&address))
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
