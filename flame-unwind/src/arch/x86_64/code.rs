//! Decoding instructions.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use crate::Elf;

/// What a function starts with where indirect jumps are checked.
pub(super) const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// The instructions that follow each other from the start of `addresses`, up to its end.
pub(super) fn instructions<'data>(
    elf: &Elf<'data>,
    addresses: Range<u64>,
) -> impl Iterator<Item = Instruction> + use<'data> {
    let bytes = elf.bytes_in(&addresses);
    Decoder::with_ip(64, bytes, addresses.start, DecoderOptions::NONE).into_iter()
}

/// How an instruction can keep the next from running.
#[derive(Clone, Copy)]
pub enum Branch {
    /// To this address.
    Always(u64),
    /// The same, on a condition.
    Sometimes(u64),
    /// To the caller.
    Return,
}

/// Those of the instructions that follow each other in `bytes`, each with the address after it.
pub fn branches(bytes: &[u8], address: u64) -> impl Iterator<Item = (u64, Branch)> {
    let decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
    decoder.into_iter().filter_map(|it| {
        let branch = match it.flow_control() {
            FlowControl::UnconditionalBranch => Branch::Always(it.near_branch_target()),
            FlowControl::ConditionalBranch => Branch::Sometimes(it.near_branch_target()),
            FlowControl::Return => Branch::Return,
            _ => return None,
        };
        Some((it.next_ip(), branch))
    })
}

/// Where the direct jumps in `addresses` lead, each with whether it has a condition.
pub fn jumps(elf: &Elf<'_>, addresses: Range<u64>) -> impl Iterator<Item = (u64, bool)> {
    branches(elf.bytes_in(&addresses), addresses.start).filter_map(|(_, it)| match it {
        Branch::Always(target) => Some((target, false)),
        Branch::Sometimes(target) => Some((target, true)),
        Branch::Return => None,
    })
}

/// Whether `addresses` hold no code that could run.
pub(crate) fn is_all_padding(elf: &Elf<'_>, addresses: Range<u64>) -> bool {
    instructions(elf, addresses).all(|it| is_padding(&it))
}

/// Whether this is what assemblers and linkers align code with.
pub(super) fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// The address of the pointer that a `jmp *slot(%rip)` goes through.
pub(super) fn jump_slot(instruction: &Instruction) -> Option<u64> {
    (instruction.is_jmp_near_indirect() && instruction.is_ip_rel_memory_operand())
        .then(|| instruction.ip_rel_memory_address())
}
