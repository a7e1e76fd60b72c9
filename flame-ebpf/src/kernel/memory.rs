//! Reading the user memory and registers of the thread that is walked.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use aya_ebpf::bindings::task_struct;
use aya_ebpf::helpers::generated as bpf;
use bytemuck::Pod;
use flame_unwind::walk::Memory;

use crate::task::TaskRef;

pub trait UserMemory: Memory + Copy {
    /// Fills `destination`, with zeros if it returns false.
    ///
    /// # Safety
    /// `destination` has room for `size` bytes.
    unsafe fn copy_raw(self, destination: *mut c_void, size: u32, address: u64) -> bool;

    /// The address of the registers that the thread had when it last left user mode.
    fn saved_registers(self) -> u64;

    /// Fills `destination`, with zeros if it returns false.
    #[inline(always)]
    fn copy(self, destination: &mut [u8], address: u64) -> bool {
        let size = destination.len() as u32;
        // SAFETY: the size is the slice's.
        unsafe { self.copy_raw(destination.as_mut_ptr().cast(), size, address) }
    }

    /// The field at `offset` of a structure; zero if it cannot be read.
    #[inline(always)]
    fn read_field<T: Pod>(self, structure: u64, offset: u32) -> T {
        read(self, structure.wrapping_add(offset.into())).0
    }
}

#[inline(always)]
fn read<T: Pod>(memory: impl UserMemory, address: u64) -> (T, bool) {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the size is the value's, which is filled even by a failure.
    unsafe {
        let is_read = memory.copy_raw(value.as_mut_ptr().cast(), size_of::<T>() as u32, address);
        (value.assume_init(), is_read)
    }
}

/// That of the current thread.
#[derive(Clone, Copy)]
pub struct OwnMemory;

impl UserMemory for OwnMemory {
    #[inline(always)]
    unsafe fn copy_raw(self, destination: *mut c_void, size: u32, address: u64) -> bool {
        // SAFETY: the helper checks the source, and the caller the destination.
        unsafe { bpf::bpf_probe_read_user(destination, size, address as _) == 0 }
    }

    #[inline(always)]
    fn saved_registers(self) -> u64 {
        // SAFETY: the current task outlives the program.
        unsafe { bpf::bpf_task_pt_regs(bpf::bpf_get_current_task_btf()) as u64 }
    }
}

/// That of the thread at which an iterator stands. Only a program that may sleep can read it.
#[derive(Clone, Copy)]
pub struct MemoryOf(pub *mut task_struct);

impl MemoryOf {
    #[inline(always)]
    pub fn task(self) -> TaskRef {
        // The verifier allows no free arithmetic on a typed pointer, so a copy drops the type.
        TaskRef(crate::sys::read_field((&raw const self.0) as u64, 0))
    }
}

impl UserMemory for MemoryOf {
    #[inline(always)]
    unsafe fn copy_raw(self, destination: *mut c_void, size: u32, address: u64) -> bool {
        // SAFETY: the helper checks the source, and the caller the destination.
        unsafe { bpf::bpf_copy_from_user_task(destination, size, address as _, self.0, 0) == 0 }
    }

    #[inline(always)]
    fn saved_registers(self) -> u64 {
        // SAFETY: the iterator holds the task.
        unsafe { bpf::bpf_task_pt_regs(self.0) as u64 }
    }
}

macro_rules! walkable {
    ($($memory:ty),*) => {$(
        impl Memory for $memory {
            #[inline(always)]
            fn read(&self, address: u64) -> Option<u64> {
                let (word, is_read) = read(*self, address);
                is_read.then_some(word)
            }

            #[inline(always)]
            fn read_words<const N: usize>(&self, address: u64) -> Option<[u64; N]> {
                let (words, is_read) = read(*self, address);
                is_read.then_some(words)
            }

            #[inline(always)]
            fn fill(&self, words: &mut [u64], address: u64) {
                self.copy(bytemuck::must_cast_slice_mut(words), address);
            }
        }
    )*};
}

walkable!(OwnMemory, MemoryOf);
