//! The registers and the stack of the interpreter that GCC builds, and of its compiled code.

use flame_unwind::arch::registers::{RBP, RSP, Registers};
use flame_unwind::walk::Memory;

use super::layout::Offsets;
use crate::layout::{Runtime, field};

/// The interpreter keeps its frame in `r14`, and the running instruction in `r15`.
#[inline(always)]
pub(super) fn frame_and_instruction(registers: &Registers) -> [u64; 2] {
    [registers.general[14], registers.general[15]]
}

/// Compiled code is jumped to, and so runs in the evaluator's frame. Its shared helpers push a little
/// more, and the way out of a trace pushes all registers.
const HEIGHTS: [u64; 7] = [0, 16, 8, 256, 264, 272, 32];

/// PCRE's compiled patterns keep in `rbp` the address of their argument, which is near the bottom of
/// their caller's frame. They have pushed that register fifth.
const SAVED_FRAME_POINTER: u64 = 40;
const MAX_PATTERN_FRAME_BYTES: u64 = 1 << 17;

#[inline(always)]
pub(super) fn leave_compiled(
    runtime: &Runtime,
    at: &Offsets,
    registers: &mut Registers,
    stack: &impl Memory,
) -> Option<()> {
    let Some(slot) = patterns_return_slot(registers, stack) else {
        return leave_script(runtime, at, registers, stack);
    };
    if slot.wrapping_sub(registers.stack_pointer()) >= SAVED_FRAME_POINTER {
        registers.restore_frame_pointer_from(slot.wrapping_sub(SAVED_FRAME_POINTER));
    }
    registers.return_to(field(stack, slot, 0_u32), slot.wrapping_add(8));
    Some(())
}

#[inline(always)]
fn patterns_return_slot(registers: &Registers, memory: &impl Memory) -> Option<u64> {
    let low = registers.stack_pointer();
    let (start, step) = match field(memory, registers.pc, 0_u32).to_le_bytes() {
        // A push, a pop or the return, which a compiled script has only in its helpers.
        [0x50..=0x5f | 0xc3, ..] | [0x41, 0x50..=0x5f, ..] if registers.is_return_address == 0 => {
            (low, 8)
        }
        _ => (
            patterns_argument(registers, memory)?.wrapping_sub(8),
            8_u64.wrapping_neg(),
        ),
    };
    let follows_call = |slot: &u64| {
        let code = field(memory, field(memory, *slot, 0_u32).wrapping_sub(8), 0_u32);
        // `call *REGISTER` or `call *OFFSET(REGISTER)`
        (code >> 48) & 0xf8ff == 0xd0ff || (code >> 40) & 0xf8ff == 0x50ff
    };
    let slots = [0, 1, 2, 3, 4, 5, 6].into_iter();
    slots
        .map(|it| start.wrapping_add(step.wrapping_mul(it)))
        .find(follows_call)
}

#[inline(always)]
fn patterns_argument(registers: &Registers, memory: &impl Memory) -> Option<u64> {
    let argument = registers.get(RBP, memory).ok()?;
    (argument.wrapping_sub(registers.stack_pointer()) < MAX_PATTERN_FRAME_BYTES).then_some(())?;
    // After the pattern's own stack it has the place to match at, and the subject's start and end.
    let [place, start, end] = memory.read_words(argument.wrapping_add(8))?;
    (start != 0 && start <= place && place <= end && end - start < 1 << 32).then_some(argument)
}

#[inline(always)]
fn leave_script(
    runtime: &Runtime,
    at: &Offsets,
    registers: &mut Registers,
    stack: &impl Memory,
) -> Option<()> {
    let register = at.frame_register as u8;
    let start = registers.get(register, stack).ok()?;
    let slot = start.wrapping_add(at.frame_bytes.into()).wrapping_sub(8);
    let callers = runtime.addresses(at.code);
    let returns = |height: &u64| {
        (*height == 0 || register == RSP) && callers.contains(&field(stack, slot, *height))
    };
    let height = HEIGHTS.into_iter().find(returns)?;
    let stack_pointer = registers.stack_pointer().wrapping_add(height);
    registers.return_to(runtime.stand_in().wrapping_add(1), stack_pointer);
    Some(())
}
