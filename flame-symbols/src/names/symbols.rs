//! Naming one batch of instructions in a single pass over a file's symbols, which costs far less
//! than an index.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::ops::Range;

use flame_unwind::{Elf, Piece};
use foldhash::HashMap;
use object::Object;
use object::elf::{STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE};
use object::read::elf::{ElfFile, FileHeader, Sym};

use super::demangle::{demangle, nim};
use super::exports::rank;
use super::location::Found;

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

/// The best symbols for some addresses.
pub(super) struct Symbols<'data> {
    /// Ascending.
    addresses: Vec<u64>,
    /// The symbol that holds each of the addresses.
    sized: Vec<Option<Symbol<'data>>>,
    /// Those without a size, by address.
    labels: HashMap<u64, Symbol<'data>>,
    demangled: RefCell<HashMap<u64, String>>,
    files: Vec<&'data Elf<'data>>,
    is_nim: OnceCell<bool>,
}

impl<'data> Symbols<'data> {
    pub fn at(
        addresses: impl Iterator<Item = u64>,
        files: impl Iterator<Item = &'data Elf<'data>>,
    ) -> Self {
        let mut addresses = Vec::from_iter(addresses);
        addresses.sort_unstable();
        let mut symbols = Self {
            sized: vec![None; addresses.len()],
            addresses,
            labels: HashMap::default(),
            demangled: RefCell::default(),
            files: Vec::new(),
            is_nim: OnceCell::new(),
        };
        for file in files {
            symbols.files.push(file);
            match &file.object {
                object::File::Elf32(file) => symbols.read(file),
                object::File::Elf64(file) => symbols.read(file),
                _ => {}
            }
        }
        symbols
    }

    pub fn holding(&self, address: u64) -> Option<Found> {
        let symbol = self.sized[self.addresses.binary_search(&address).ok()?].as_ref()?;
        let mut demangled = self.demangled.borrow_mut();
        let name = demangled.entry(symbol.addresses.start);
        let name = name.or_insert_with(|| self.readable(symbol.name)).clone();
        Some(Found::of(
            Piece::whole(symbol.addresses.clone()),
            Some(name),
        ))
    }

    pub fn label_at(&self, address: u64) -> Option<String> {
        Some(demangle(self.labels.get(&address)?.name))
    }

    fn readable(&self, symbol: &str) -> String {
        let has_entry = |file: &&Elf<'_>| file.object.symbol_by_name("NimMain").is_some();
        let is_nim = |_: &String| *(self.is_nim).get_or_init(|| self.files.iter().any(has_entry));
        nim(symbol)
            .filter(is_nim)
            .unwrap_or_else(|| demangle(symbol))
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
