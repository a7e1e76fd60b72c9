//! Leaving the code that YJIT has compiled, which has no table and usually no frame pointer.

use flame_unwind::arch::registers::{RBP, Registers};
use flame_unwind::walk::Memory;

use crate::layout::{Runtime, field};

/// Compiled methods call each other without the native stack, so all run in the frame of the code
/// that was entered first. That has pushed three registers.
const USUAL_HEIGHT: u64 = 24;
/// While those are pushed and popped; with a frame pointer; and with registers saved around a call.
const OTHER_HEIGHTS: [u64; 13] = [0, 8, 16, 40, 32, 56, 48, 72, 64, 88, 80, 104, 96];

/// `callers` is the runtime's own code.
#[inline(always)]
pub(super) fn leave_compiled(
    runtime: &Runtime,
    callers: [u64; 2],
    registers: &mut Registers,
    stack: &impl Memory,
) -> Option<()> {
    let (callers, low) = (runtime.addresses(callers), registers.stack_pointer());
    let returns = |height: &u64| callers.contains(&field(stack, low, *height));
    let height = [USUAL_HEIGHT]
        .into_iter()
        .chain(OTHER_HEIGHTS)
        .find(returns)?;
    let slot = low.wrapping_add(height);
    if registers.get(RBP, stack) == Ok(slot.wrapping_sub(8)) {
        registers.restore_frame_pointer_from(slot.wrapping_sub(8));
    }
    // As if the dispatcher had just been called from there.
    registers.return_to(runtime.stand_in().wrapping_add(1), slot);
    Some(())
}
