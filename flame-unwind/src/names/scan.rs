//! Naming one batch of instructions in a single pass over a file's symbols.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use object::Object;
use object::elf::{STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE};
use object::read::elf::{ElfFile, FileHeader, Sym};

use super::demangle::demangle;
use super::exports::{Exports, MAX_VDSO_SYMBOLS, rank};
use super::file::holding;
use super::{FileNamer, Found, Location, plt};
use crate::Elf;
use crate::table::OnDemand;

#[derive(Clone)]
struct Symbol<'data> {
    addresses: Range<u64>,
    is_local: bool,
    name: &'data str,
}

type Rank<'a> = (bool, usize, usize, &'a str);

impl Symbol<'_> {
    /// The least is the innermost function, under the name by which programmers know it.
    fn order(&self) -> (Reverse<u64>, bool, Rank<'_>) {
        (
            Reverse(self.addresses.start),
            self.is_local,
            rank(self.name),
        )
    }
}

/// Names `file_offsets` as a [`FileNamer`] without DWARF does, but builds no index, which pays off
/// only over many batches. `None` if the names are in Go's table or in MiniDebugInfo.
pub fn locate_once(
    elf: &Elf<'_>,
    debug_file: Option<&Elf<'_>>,
    analysis: &mut OnDemand,
    file_offsets: &[u64],
) -> Option<Vec<Location>> {
    let has = |section| elf.object.section_by_name(section).is_some();
    let may_be_go = has(".noptrdata") || !has(".text");
    if may_be_go || (has(".gnu_debugdata") && debug_file.is_none()) {
        return None;
    }
    let mut addresses = Vec::from_iter(file_offsets.iter().filter_map(|it| elf.code_address(*it)));
    addresses.sort_unstable();
    let Scan { sized, labels, .. } = Scan::of([elf].into_iter().chain(debug_file), &addresses);

    let plt_sections = Vec::from_iter(elf.plt_sections());
    let exports = LazyCell::new(|| Exports::of(elf));
    let stubs = LazyCell::new(|| plt::stubs(elf, &exports));
    let may_be_vdso = elf.object.dynamic_symbols().nth(MAX_VDSO_SYMBOLS).is_none();
    let mut demangled = HashMap::new();
    let mut find = |address| {
        if plt_sections
            .iter()
            .any(|section| section.contains(&address))
        {
            let (addresses, name) = holding(&stubs, address, |(addresses, _)| addresses)?;
            return Some(Found::whole(addresses.clone(), Some(name.clone())));
        }
        if let Some(symbol) = &sized[addresses.binary_search(&address).ok()?] {
            let name = demangled
                .entry(symbol.addresses.start)
                .or_insert_with(|| demangle(symbol.name));
            return Some(Found::whole(symbol.addresses.clone(), Some(name.clone())));
        }
        let piece = analysis.piece_at(elf, address)?;
        // An assembly label names only the function that starts at it, never a neighbour.
        let name = (labels
            .get(&piece.function)
            .map(|label| demangle(label.name)))
        .or_else(|| may_be_vdso.then(|| exports.vdso_wrapper_of(elf, piece.function))?);
        Some(Found {
            start: piece.function,
            ..Found::whole(piece.addresses, name)
        })
    };
    let locate =
        |&offset| FileNamer::in_file(elf, offset, elf.code_address(offset).and_then(&mut find));
    Some(file_offsets.iter().map(locate).collect())
}

/// The best symbols so far.
struct Scan<'data, 'a> {
    /// Ascending.
    addresses: &'a [u64],
    /// The symbol that holds each of the addresses.
    sized: Vec<Option<Symbol<'data>>>,
    /// Those without a size, by address.
    labels: HashMap<u64, Symbol<'data>>,
}

impl<'data, 'a> Scan<'data, 'a> {
    fn of(files: impl Iterator<Item = &'data Elf<'data>>, addresses: &'a [u64]) -> Self {
        let mut scan = Self {
            addresses,
            sized: vec![None; addresses.len()],
            labels: HashMap::new(),
        };
        for file in files {
            match &file.object {
                object::File::Elf32(file) => scan.read(file),
                object::File::Elf64(file) => scan.read(file),
                _ => {}
            }
        }
        scan
    }

    /// Takes the entries as they are in the file: a daemon passes over them at every window.
    fn read<Header: FileHeader>(&mut self, file: &ElfFile<'data, Header>) {
        let endian = file.endian();
        let (full, dynamic) = (file.elf_symbol_table(), file.elf_dynamic_symbol_table());
        for (table, may_repeat) in [(full, false), (dynamic, !full.is_empty())] {
            for entry in table.symbols() {
                let start: u64 = entry.st_value(endian).into();
                let range = start..start.saturating_add(entry.st_size(endian).into());
                let first = self.addresses.partition_point(|address| *address < start);
                let is_hit = self.addresses.get(first).is_some_and(|it| *it < range.end);
                if (is_hit || range.is_empty())
                    // Assembly may leave its labels without a type.
                    && matches!(entry.st_type(), STT_FUNC | STT_GNU_IFUNC | STT_NOTYPE)
                    && !entry.is_undefined(endian)
                    && !(may_repeat && self.has_cpp_name(first, &range))
                    && let Ok(name @ [_, ..]) = entry.name(endian, table.strings())
                    && let Ok(name) = str::from_utf8(name)
                {
                    let symbol = Symbol {
                        addresses: range,
                        is_local: entry.is_local(),
                        name,
                    };
                    self.offer(symbol, first);
                }
            }
        }
    }

    /// The dynamic symbols have no better name for such a function, and theirs are megabytes to read.
    fn has_cpp_name(&self, position: usize, function: &Range<u64>) -> bool {
        let held = self.sized.get(position).and_then(Option::as_ref);
        held.is_some_and(|it| {
            let is_unversioned_cpp = it.name.starts_with("_Z") && !it.name.contains('@');
            it.addresses == *function && !it.is_local && is_unversioned_cpp
        })
    }

    /// `first` is the position of the first address that the symbol may hold.
    fn offer(&mut self, symbol: Symbol<'data>, first: usize) {
        let Range { start, end } = symbol.addresses;
        let beats = |other: Option<&Symbol>| other.is_none_or(|it| symbol.order() < it.order());
        let slots = self.addresses[first..].iter().zip(&mut self.sized[first..]);
        for (_, slot) in slots.take_while(|(address, _)| **address < end) {
            if beats(slot.as_ref()) {
                *slot = Some(symbol.clone());
            }
        }
        if start == end && beats(self.labels.get(&start)) {
            self.labels.insert(start, symbol);
        }
    }
}
