//! Names of the stubs in the procedure linkage table, from the relocations of their slots.

use std::collections::HashMap;
use std::ops::Range;

use iced_x86::Mnemonic;
use object::{Object, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationTarget};

use super::demangle::demangle;
use super::exports::Exports;
use crate::{Elf, code};

/// Each stub with its name, ascending.
pub(super) fn stubs(elf: &Elf<'_>, exports: &Exports) -> Vec<(Range<u64>, String)> {
    let mut by_slot: HashMap<u64, Range<u64>> = HashMap::new();
    for section in elf.plt_sections() {
        let (mut start, mut slot) = (None, None);
        for instruction in code::instructions(elf, section).filter(|it| !code::is_padding(it)) {
            let first = *start.get_or_insert(instruction.ip());
            if instruction.mnemonic() != Mnemonic::Jmp {
                continue;
            }
            start = None;
            if let Some(own) = code::jump_slot(&instruction) {
                by_slot.insert(own, first..instruction.next_ip());
                slot = Some(own);
            } else if let Some(stub) = slot.take().and_then(|slot| by_slot.get_mut(&slot)) {
                // The second half of a lazy stub, which runs at the first call.
                stub.end = if stub.end == first {
                    instruction.next_ip()
                } else {
                    stub.end
                };
            }
        }
    }
    let mut stubs: Vec<_> = slot_targets(elf)
        .filter_map(|(slot, target)| {
            let addresses = by_slot.remove(&slot)?;
            let name = match target {
                Target::Symbol(index) => {
                    let symbol = elf.object.dynamic_symbol_table()?.symbol_by_index(index);
                    demangle(symbol.ok()?.name().ok()?)
                }
                Target::Resolver(address) => exports.name_at(elf, address)?,
            };
            Some((addresses, format!("{name}@plt")))
        })
        .collect();
    stubs.sort_unstable_by_key(|(addresses, _)| addresses.start);
    stubs
}

/// The address of each pointer that is filled in at load time, with what it then leads to.
pub(crate) fn slot_targets(elf: &Elf<'_>) -> impl Iterator<Item = (u64, Target)> {
    let relocations = elf.object.dynamic_relocations().into_iter().flatten();
    let relocations = relocations.map(|(slot, relocation)| (slot, target_of(&relocation)));
    relocations.chain(static_relocations(elf))
}

pub(crate) enum Target {
    Symbol(object::SymbolIndex),
    /// The function that picks an implementation, and has the name that callers use.
    Resolver(u64),
}

fn target_of(relocation: &Relocation) -> Target {
    match relocation.target() {
        RelocationTarget::Symbol(index) => Target::Symbol(index),
        _ => Target::Resolver(relocation.addend() as u64),
    }
}

/// A static program has no dynamic symbols, and applies its `IRELATIVE` relocations itself.
fn static_relocations(elf: &Elf<'_>) -> impl Iterator<Item = (u64, Target)> {
    let sections = [".rela.plt", ".rela.iplt", ".rela.dyn"].into_iter();
    let sections = sections.filter_map(|name| elf.section_addresses(name));
    let entries = sections.flat_map(|addresses| elf.bytes_in(&addresses).as_chunks::<24>().0);
    entries.filter_map(|entry| {
        let [slot, kind, addend] = bytemuck::cast::<_, [u64; 3]>(*entry);
        (kind == object::elf::R_X86_64_IRELATIVE.into()).then_some((slot, Target::Resolver(addend)))
    })
}
