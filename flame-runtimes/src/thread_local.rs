//! Reading a runtime's thread-local variable.

use bytemuck::{Pod, Zeroable};
use flame_unwind::walk::Memory;

use crate::layout::field;

/// From the thread pointer to the pointer to the thread's table of modules.
const MODULE_TABLE: u32 = 8;

/// How the runtime's own code reaches it.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ThreadLocal {
    /// The address in the file of what the loader fills in, or 0. That is a distance from the thread
    /// pointer, or else the number of a module and a distance in that module's block.
    pub slot: u64,
    /// The size of an entry in the table of modules; 0 if the slot holds only a distance.
    pub entry_bytes: u32,
    /// What the code adds.
    pub offset: i32,
}

impl ThreadLocal {
    /// Its value in one thread, or 0. `base` is what is added to the file's addresses.
    #[inline(always)]
    pub fn read(&self, base: u64, thread_pointer: u64, memory: &impl Memory) -> u64 {
        let (slot, mut start) = (base.wrapping_add(self.slot), thread_pointer);
        if self.entry_bytes != 0 {
            let entry = field(memory, slot, 0_u32).wrapping_mul(self.entry_bytes.into());
            start = field(memory, field(memory, start, MODULE_TABLE), entry);
            start = start.wrapping_add(field(memory, slot, 8_u32));
        } else if self.slot != 0 {
            start = start.wrapping_add(field(memory, slot, 0_u32));
        }
        field(memory, start, i64::from(self.offset) as u64)
    }
}
