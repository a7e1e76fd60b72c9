//! Names of the stubs in the procedure linkage table, from the relocations of their slots.

use std::ops::{Deref, Range};

use flame_unwind::arch::code::stubs_by_slot;
use flame_unwind::relocations::{Target, slot_targets};
use flame_unwind::{Elf, Piece};
use object::{Object, ObjectSymbol, ObjectSymbolTable};

use super::demangle::demangle;
use super::exports::Exports;
use super::location::Found;

/// Each stub with what it calls, ascending.
pub(super) fn stubs(elf: &Elf<'_>) -> Vec<(Range<u64>, Target)> {
    let mut by_slot = stubs_by_slot(elf);
    let stub = |(slot, target)| Some((by_slot.remove(&slot)?, target));
    let mut stubs = Vec::from_iter(slot_targets(elf).filter_map(stub));
    stubs.sort_unstable_by_key(|(addresses, _)| addresses.start);
    stubs
}

/// `exports` take long to sort, and few stubs need them.
pub(super) fn find(
    elf: &Elf<'_>,
    stubs: &[(Range<u64>, Target)],
    exports: &impl Deref<Target = Exports>,
    address: u64,
) -> Option<Found> {
    let before = &stubs[..stubs.partition_point(|(it, _)| it.start <= address)];
    let (addresses, target) = before.last().filter(|(it, _)| it.contains(&address))?;
    let name = match *target {
        Target::Symbol(index) => {
            let symbol = elf.object.dynamic_symbol_table()?.symbol_by_index(index);
            demangle(symbol.ok()?.name().ok()?)
        }
        Target::Resolver(address) => exports.name_at(elf, address)?,
    };
    let piece = Piece::whole(addresses.clone());
    Some(Found::of(piece, Some(format!("{name}@plt"))))
}
