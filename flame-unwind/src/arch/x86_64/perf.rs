//! The registers in a perf sample.

use super::registers::{RSP, Registers};
use super::rule::Rule;
use crate::walk::Memory;

/// All the registers that a walk can use: `rax` to `rip`, and `r8` to `r15`.
pub const REGISTER_MASK: u64 = 0xff_01ff;
/// For each DWARF register, its number in perf.
const GENERAL_NUMBERS: [u32; 16] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23];
const RSP_NUMBER: u32 = 7;
const RIP_NUMBER: u32 = 8;
/// The DWARF number of `rcx`.
const RCX: usize = 2;

/// The registers of a sample, which has a word for each bit of `mask`. It must have `rip` and `rsp`.
pub fn registers(mask: u64, words: &[[u8; 8]]) -> Option<Registers> {
    let get = |number: u32| {
        let position = (mask & ((1 << number) - 1)).count_ones() as usize;
        let word = words.get(position).filter(|_| mask >> number & 1 == 1)?;
        Some(u64::from_le_bytes(*word))
    };
    let general = GENERAL_NUMBERS.map(|number| get(number).unwrap_or(0));
    Some(Registers::interrupted(
        general,
        get(RSP_NUMBER).and(get(RIP_NUMBER))?,
    ))
}

/// `syscall` leaves the return address in `rcx`.
pub fn is_in_system_call(registers: &Registers) -> bool {
    registers.general[RCX] == registers.pc
}

/// In an epilogue the tables still point at the slots of registers that have been popped. Those are
/// below `rsp`, where perf copies nothing, but the registers have their values again.
pub fn without_popped_registers(
    mut rule: Rule,
    registers: &Registers,
    stack: &impl Memory,
) -> Rule {
    if registers.is_return_address == 0 && rule.cfa_register == RSP {
        for offset in [&mut rule.rbp_offset, &mut rule.rbx_offset] {
            let height = i64::from(rule.cfa_offset) + i64::from(*offset);
            let slot = registers.stack_pointer().wrapping_add_signed(height);
            if height < 0 && stack.read(slot).is_none() {
                *offset = Rule::NOT_SAVED;
            }
        }
    }
    rule
}
