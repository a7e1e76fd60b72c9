//! The layout of `struct pt_regs` on x86-64.

use flame_unwind::walk::Registers;

use crate::sys;

/// For each DWARF register, its position in `pt_regs`.
const GENERAL_SLOTS: [usize; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];
const RIP_SLOT: usize = 16;
const CS_SLOT: usize = 17;
const USER32_CS: u16 = 0x23;

/// The user registers as the kernel saved them on entry. A sample in a system call has them too.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SavedRegisters([u64; 21]);

impl SavedRegisters {
    #[inline(always)]
    pub fn load(&mut self) {
        sys::copy_from_kernel(&mut self.0, sys::saved_user_registers());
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
