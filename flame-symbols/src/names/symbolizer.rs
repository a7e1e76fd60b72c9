//! Asking each source of names in turn.

use std::cell::LazyCell;
use std::fs::File;

use flame_unwind::arch::code::fingerprint;
use flame_unwind::table::OnDemand;
use flame_unwind::walk::FileOffset;
use flame_unwind::{Elf, Piece};
use foldhash::HashMap;

use super::dwarf::{DebugPart, Dwarf};
use super::exports::{Exports, may_be_vdso};
use super::location::{Found, Location};
use super::mini_debug::MiniDebugInfo;
use super::symbols::Symbols;
use super::{go, plt};
use crate::image::Image;

/// Names the instructions of one executable or library.
pub struct Symbolizer {
    binary: Image,
    debug_file: Option<Image>,
    with_source: bool,
    dwarf: Option<Dwarf>,
    mini_debug_info: Option<MiniDebugInfo>,
}

impl Symbolizer {
    /// `with_source` adds inlined functions, files and lines, which take far more memory.
    pub fn new(binary: Image, debug_file: Option<Image>, with_source: bool) -> Self {
        let mini_debug_info = debug_file.is_none().then(|| MiniDebugInfo::of(&binary));
        Self {
            mini_debug_info: mini_debug_info.flatten(),
            binary,
            debug_file,
            with_source,
            dwarf: None,
        }
    }

    /// Whether it holds what it would be slow to read again.
    pub fn has_index(&self) -> bool {
        self.dwarf.is_some() || self.mini_debug_info.is_some()
    }

    /// One location for each of `offsets`. `open` finds the other files that DWARF refers to.
    pub fn locate(
        &mut self,
        offsets: &[FileOffset],
        analysis: &mut OnDemand,
        open: &mut dyn FnMut(&DebugPart) -> Option<File>,
    ) -> Vec<Location> {
        let Ok(elf) = &self.binary.elf() else {
            return offsets.iter().copied().map(Location::unknown).collect();
        };
        if self.with_source && self.dwarf.as_ref().is_none_or(|it| it.is_outdated(open)) {
            self.dwarf = Dwarf::load(self.debug_file.as_ref().unwrap_or(&self.binary), open);
        }
        let debug_elf = self.debug_file.as_ref().and_then(|it| it.elf().ok());
        let go_table = flame_unwind::go::Table::find(elf);
        let in_go = |address| go::find(go_table.as_ref()?, address, self.with_source);
        let addresses = offsets.iter().filter_map(|it| elf.code_address(*it));
        let symbols = LazyCell::new(|| Symbols::at(addresses, [elf].into_iter().chain(&debug_elf)));
        let exports = LazyCell::new(|| Exports::of(elf));
        let stubs = LazyCell::new(|| plt::stubs(elf));
        let (plt_sections, may_be_vdso) = (Vec::from_iter(elf.plt_sections()), may_be_vdso(elf));

        let mut find = |address, analysis: &mut OnDemand| {
            if plt_sections.iter().any(|it| it.contains(&address)) {
                return plt::find(elf, &stubs, &exports, address);
            }
            if let Some(found) = in_go(address) {
                return Some(found);
            }
            let in_symbols = symbols.holding(address);
            let in_symbols = in_symbols.or_else(|| self.mini_debug_info.as_ref()?.find(address));
            let found = in_symbols.or_else(|| {
                let piece = analysis.piece_at(elf, address)?;
                // An assembly label names only the function that starts at it, never a neighbour.
                let name = (symbols.label_at(piece.function)).or_else(|| {
                    may_be_vdso.then(|| exports.vdso_wrapper_of(elf, piece.function))?
                });
                Some(Found::of(piece, name))
            });
            let in_source = self.dwarf.as_mut().map(|it| it.functions_at(address, open));
            let Some(functions) = in_source.filter(|it| !it.is_empty()) else {
                return found;
            };
            let found = found.unwrap_or(Found::of(Piece::whole(address..address + 1), None));
            Some(found.with_source(address, functions))
        };
        let mut fingerprints = HashMap::default();
        let locate = |&offset| {
            let found = elf.code_address(offset).and_then(|it| find(it, analysis));
            let mut location = Location::of(elf, offset, found);
            if let (Some(start), []) = (location.function_start, &location.functions[..]) {
                let work_out = || fingerprint_at(elf, start.address, analysis);
                location.fingerprint = *fingerprints.entry(start.address).or_insert_with(work_out);
            }
            location
        };
        offsets.iter().map(locate).collect()
    }
}

fn fingerprint_at(elf: &Elf<'_>, function: u64, analysis: &mut OnDemand) -> u32 {
    (analysis.piece_at(elf, function)).map_or(0, |it| fingerprint(elf, it.addresses))
}
