//! The registers of x86-64 in a perf sample.

use flame_unwind::walk::x86_64::RSP;
use flame_unwind::walk::{Memory, Registers, Rule};

/// In perf's numbering: `rax` to `rip`, and `r8` to `r15`.
pub(super) const REGISTER_MASK: u64 = 0xff_01ff;
/// For each DWARF register, its position in a sample.
const GENERAL_SLOTS: [usize; 16] = [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16];
const RIP_SLOT: usize = 8;
/// The DWARF number of `rcx`.
const RCX: usize = 2;

pub(super) fn registers(sampled: [u64; 17]) -> Registers {
    Registers::interrupted(GENERAL_SLOTS.map(|slot| sampled[slot]), sampled[RIP_SLOT])
}

/// `syscall` leaves the return address in `rcx`.
pub(super) fn is_in_system_call(registers: &Registers) -> bool {
    registers.general[RCX] == registers.pc
}

/// In an epilogue the tables still point at the slots of registers that have been popped. Those are
/// below `rsp`, where perf copies nothing, but the registers have their values again.
pub(crate) fn without_popped_registers(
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
