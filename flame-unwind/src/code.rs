//! Decoding x86-64 instructions.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};

use crate::Elf;

/// The instructions that follow each other from the start of `addresses`, up to its end.
pub(crate) fn instructions<'data>(
    elf: &Elf<'data>,
    addresses: Range<u64>,
) -> impl Iterator<Item = Instruction> + use<'data> {
    let bytes = elf.bytes_in(&addresses);
    Decoder::with_ip(64, bytes, addresses.start, DecoderOptions::NONE).into_iter()
}

/// Whether this is what assemblers and linkers align code with.
pub(crate) fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// The address of the pointer that a `jmp *slot(%rip)` goes through.
pub(crate) fn jump_slot(instruction: &Instruction) -> Option<u64> {
    (instruction.is_jmp_near_indirect() && instruction.is_ip_rel_memory_operand())
        .then(|| instruction.ip_rel_memory_address())
}
