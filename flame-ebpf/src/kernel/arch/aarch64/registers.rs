//! The layout of `struct pt_regs` on aarch64: `x0` to `x30`, `sp`, `pc` and `pstate`.

use core::ffi::c_void;

use flame_unwind::arch::registers::{LINK, Registers, STACK_POINTER};

use crate::maps::setting;
use crate::sys;

const PC_SLOT: usize = 32;
const STATE_SLOT: usize = 33;
const IS_32_BIT: u64 = 0x10;

/// The user registers as the kernel saved them on entry. A sample in a system call has them too.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SavedRegisters([u64; 34]);

impl SavedRegisters {
    #[inline(always)]
    pub fn load(&mut self, address: u64) {
        sys::copy_from_kernel(&mut self.0, address);
    }

    #[inline(always)]
    pub fn is_32_bit(&self) -> bool {
        self.0[STATE_SLOT] & IS_32_BIT != 0
    }

    #[inline(always)]
    pub fn restore(&self, registers: &mut Registers) {
        if let Some(general) = self.0.first_chunk() {
            sys::copy_words(&mut registers.general, general);
        }
        registers.interrupt_at(self.0[PC_SLOT], setting!(address_mask));
    }
}

/// The instruction that a perf event blames, or that a probe is on.
#[inline(always)]
pub fn reported_instruction(event_context: *mut c_void) -> u64 {
    slot(event_context, PC_SLOT)
}

/// The link register at a perf event.
#[inline(always)]
pub fn interrupted_link(event_context: *mut c_void) -> Option<u64> {
    Some(slot(event_context, LINK.into()))
}

#[inline(always)]
fn slot(context: *mut c_void, number: usize) -> u64 {
    // SAFETY: the context starts with a `pt_regs`, and the verifier checks the offset.
    unsafe { context.cast::<u64>().add(number).read() }
}

/// What a probe sees at a function's first instruction, or at its last.
pub struct CallRegisters {
    pub arguments: [u64; 3],
    pub result: u64,
    /// The caller's.
    pub stack_pointer: u64,
    pub instruction: u64,
    link: u64,
}

impl CallRegisters {
    #[inline(always)]
    pub fn of(probe_context: *mut c_void) -> Self {
        let get = |number| slot(probe_context, number);
        Self {
            arguments: [get(0), get(1), get(2)],
            result: get(0),
            stack_pointer: get(STACK_POINTER.into()),
            instruction: get(PC_SLOT),
            link: get(LINK.into()),
        }
    }

    #[inline(always)]
    pub fn return_address(&self) -> u64 {
        self.link & setting!(address_mask)
    }
}
