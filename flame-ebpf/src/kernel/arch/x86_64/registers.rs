//! The layout of `struct pt_regs` on x86-64.

use core::ffi::c_void;

use flame_unwind::arch::registers::{RAX, RSP, Registers};

use crate::memory::{OwnMemory, UserMemory};
use crate::sys;

/// For each DWARF register, its position in `pt_regs`.
const GENERAL_SLOTS: [usize; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];
/// The DWARF numbers of `rdi`, `rsi` and `rdx`.
const ARGUMENTS: [u8; 3] = [5, 4, 1];
const RIP_SLOT: usize = 16;
const CS_SLOT: usize = 17;
const USER32_CS: u16 = 0x23;

/// The user registers as the kernel saved them on entry. A sample in a system call has them too.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SavedRegisters([u64; 21]);

impl SavedRegisters {
    #[inline(always)]
    pub fn load(&mut self, address: u64) {
        sys::copy_from_kernel(&mut self.0, address);
    }

    #[inline(always)]
    pub fn is_32_bit(&self) -> bool {
        self.0[CS_SLOT] as u16 == USER32_CS
    }

    #[inline(always)]
    pub fn restore(&self, registers: &mut Registers) {
        let general = GENERAL_SLOTS.map(|slot| self.0[slot]);
        sys::copy_words(
            registers,
            &Registers::interrupted(general, self.0[RIP_SLOT]),
        );
    }
}

/// There is no link register.
#[inline(always)]
pub fn interrupted_link(_event_context: *mut c_void) -> Option<u64> {
    None
}

/// The instruction that a perf event blames, or that a probe is on.
#[inline(always)]
pub fn reported_instruction(event_context: *mut c_void) -> u64 {
    // SAFETY: the context starts with a `pt_regs`, and the verifier checks the offset.
    unsafe { event_context.cast::<u64>().add(RIP_SLOT).read() }
}

/// What a probe sees at a function's first instruction, or at its last.
pub struct CallRegisters {
    pub arguments: [u64; 3],
    pub result: u64,
    /// Points to the return address.
    pub stack_pointer: u64,
    pub instruction: u64,
}

impl CallRegisters {
    #[inline(always)]
    pub fn of(probe_context: *mut c_void) -> Self {
        let slots = probe_context.cast::<u64>();
        // SAFETY: a probe's context is a `pt_regs`, and the verifier checks each offset.
        let get = |register: u8| unsafe { slots.add(GENERAL_SLOTS[usize::from(register)]).read() };
        Self {
            arguments: [get(ARGUMENTS[0]), get(ARGUMENTS[1]), get(ARGUMENTS[2])],
            result: get(RAX),
            stack_pointer: get(RSP),
            instruction: reported_instruction(probe_context),
        }
    }

    #[inline(always)]
    pub fn return_address(&self) -> u64 {
        OwnMemory.read_field(self.stack_pointer, 0)
    }
}
