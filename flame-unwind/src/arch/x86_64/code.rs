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

/// Where the direct jumps in `addresses` lead, each with whether it has a condition.
pub fn jumps(elf: &Elf<'_>, addresses: Range<u64>) -> impl Iterator<Item = (u64, bool)> {
    instructions(elf, addresses).filter_map(|it| match it.flow_control() {
        FlowControl::UnconditionalBranch => Some((it.near_branch_target(), false)),
        FlowControl::ConditionalBranch => Some((it.near_branch_target(), true)),
        _ => None,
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
