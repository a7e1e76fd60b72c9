//! Naming one batch of instructions in a single pass over a file's symbols.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use object::{Object, ObjectSymbol, SymbolKind};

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
    file_offsets: &[u64],
) -> Option<Vec<Location>> {
    let has = |section| elf.object.section_by_name(section).is_some();
    let may_be_go = has(".noptrdata") || !has(".text");
    if may_be_go || (has(".gnu_debugdata") && debug_file.is_none()) {
        return None;
    }
    let mut addresses = Vec::from_iter(file_offsets.iter().filter_map(|it| elf.code_address(*it)));
    addresses.sort_unstable();
    let (sized, labels) = scan([elf].into_iter().chain(debug_file), &addresses);

    let plt_sections = Vec::from_iter(elf.plt_sections());
    let exports = LazyCell::new(|| Exports::of(elf));
    let stubs = LazyCell::new(|| plt::stubs(elf, &exports));
    let may_be_vdso = elf.object.dynamic_symbols().nth(MAX_VDSO_SYMBOLS).is_none();
    let mut pieces = OnDemand::default();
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
        let piece = pieces.piece_at(elf, address)?;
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

/// The symbol that holds each of the ascending `addresses`, and by address those without a size.
fn scan<'data>(
    files: impl Iterator<Item = &'data Elf<'data>>,
    addresses: &[u64],
) -> (Vec<Option<Symbol<'data>>>, HashMap<u64, Symbol<'data>>) {
    let mut sized: Vec<Option<Symbol>> = vec![None; addresses.len()];
    let mut labels: HashMap<u64, Symbol> = HashMap::new();
    for entry in files.flat_map(|it| it.object.symbols().chain(it.object.dynamic_symbols())) {
        // Assembly may leave its labels without a type.
        if !matches!(entry.kind(), SymbolKind::Text | SymbolKind::Unknown) || entry.is_undefined() {
            continue;
        }
        let range = entry.address()..entry.address().saturating_add(entry.size());
        let first = addresses.partition_point(|address| *address < range.start);
        let count = addresses[first..]
            .iter()
            .take_while(|it| **it < range.end)
            .count();
        if count == 0 && !range.is_empty() {
            continue;
        }
        let Some(name) = entry.name().ok().filter(|name| !name.is_empty()) else {
            continue;
        };
        let symbol = Symbol {
            addresses: range,
            is_local: !entry.is_global(),
            name,
        };
        let beats = |other: Option<&Symbol>| other.is_none_or(|it| symbol.order() < it.order());
        for slot in sized[first..][..count]
            .iter_mut()
            .filter(|slot| beats(slot.as_ref()))
        {
            *slot = Some(symbol.clone());
        }
        if count == 0 && beats(labels.get(&symbol.addresses.start)) {
            labels.insert(symbol.addresses.start, symbol);
        }
    }
    (sized, labels)
}
