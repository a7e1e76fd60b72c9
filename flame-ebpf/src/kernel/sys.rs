//! Safe forms of the BPF helpers and instructions that the programs use.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use aya_ebpf::helpers::generated as bpf;
use bytemuck::Pod;
use flame_unwind::walk::Memory;

/// The memory of the interrupted process.
pub struct UserMemory;

impl Memory for UserMemory {
    #[inline(always)]
    fn read(&self, address: u64) -> Option<u64> {
        read_user(address)
    }
}

#[inline(always)]
pub fn read_user<T: Pod>(address: u64) -> Option<T> {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the helper checks the source, and fills the destination even when it fails.
    unsafe {
        let size = size_of::<T>() as u32;
        let status = bpf::bpf_probe_read_user(value.as_mut_ptr().cast(), size, address as _);
        (status == 0).then(|| value.assume_init())
    }
}

/// The field at `offset` of a structure in user memory; zero if it cannot be read.
#[inline(always)]
pub fn read_user_field<T: Pod>(structure: u64, offset: u32) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    let address = structure.wrapping_add(offset.into());
    // SAFETY: the helper checks the source, and fills the destination even when it fails.
    unsafe {
        bpf::bpf_probe_read_user(
            value.as_mut_ptr().cast(),
            size_of::<T>() as u32,
            address as _,
        );
        value.assume_init()
    }
}

/// Fills `destination`, with zeros if it returns false.
#[inline(always)]
pub fn copy_from_user(destination: &mut [u8], address: u64) -> bool {
    let size = destination.len() as u32;
    // SAFETY: the helper checks the source, and writes `size` bytes.
    unsafe { bpf::bpf_probe_read_user(destination.as_mut_ptr().cast(), size, address as _) == 0 }
}

/// The field at `offset` of a kernel structure; zero if it cannot be read.
#[inline(always)]
pub fn read_field<T: Pod>(structure: u64, offset: u32) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    let address = structure.wrapping_add(offset.into());
    // SAFETY: the helper checks the source, and fills the destination even when it fails.
    unsafe {
        bpf::bpf_probe_read_kernel(
            value.as_mut_ptr().cast(),
            size_of::<T>() as u32,
            address as _,
        );
        value.assume_init()
    }
}

/// Fills `destination` from kernel memory; with zeros if that cannot be read.
#[inline(always)]
pub fn copy_from_kernel<T: Pod>(destination: &mut T, address: u64) {
    let destination = (&raw mut *destination).cast();
    // SAFETY: the helper checks the source, and any bytes are a valid `T`.
    unsafe { bpf::bpf_probe_read_kernel(destination, size_of::<T>() as u32, address as _) };
}

/// `*destination = *source`, which the compiler would turn into a call that copies byte by byte.
#[inline(always)]
pub fn copy_words<T: Pod>(destination: &mut T, source: &T) {
    let from: &[u64] = bytemuck::must_cast_slice(core::slice::from_ref(source));
    let to: &mut [u64] = bytemuck::must_cast_slice_mut(core::slice::from_mut(destination));
    for (to, from) in to.iter_mut().zip(from) {
        // SAFETY: the pointer comes from a reference.
        unsafe { (&raw mut *to).write_volatile(*from) };
    }
}

/// A loop whose body the verifier checks once instead of once for each turn.
pub trait Loop: Sized {
    /// One turn; `None` ends the loop.
    fn turn(&mut self, index: u32) -> Option<()>;

    /// Runs at most `turns` turns. `self` must be on the stack.
    #[inline(always)]
    fn run(&mut self, turns: u32) {
        extern "C" fn callback<L: Loop>(index: u32, state: &mut L) -> u64 {
            match state.turn(index) {
                Some(()) => 0,
                None => 1,
            }
        }
        // SAFETY: the kernel hands `self` back to the callback, and only during this call.
        unsafe {
            bpf::bpf_loop(
                turns,
                callback::<Self> as *mut c_void,
                (&raw mut *self).cast(),
                0,
            )
        };
    }
}

/// Adds one with a locked instruction, which is also a full memory barrier.
#[inline(always)]
pub fn increment_atomically(counter: &mut u64) {
    // SAFETY: the instruction touches `counter` alone. `core` has no atomic addition for BPF.
    unsafe {
        core::arch::asm!("lock *(u64 *)({0} + 0) += {1}", in(reg) counter, in(reg) 1_u64);
    }
}

/// `value % N`, computed where the verifier can see it even if the compiler knows it to be
/// needless. `N` is a power of two.
#[inline(always)]
pub fn bounded<const N: usize>(value: u32) -> usize {
    core::hint::black_box(value as usize) % N
}

macro_rules! plain_helpers {
    ($($name:ident($($argument:ident: $type:ty)?) -> $result:ty = $helper:ident;)*) => {$(
        #[inline(always)]
        pub fn $name($($argument: $type)?) -> $result {
            // SAFETY: the helper takes no pointers.
            unsafe { bpf::$helper($($argument)?) }
        }
    )*};
}

plain_helpers! {
    cpu() -> u32 = bpf_get_smp_processor_id;
    monotonic_nanoseconds() -> u64 = bpf_ktime_get_ns;
    current_task() -> u64 = bpf_get_current_task;
    cgroup_id() -> u64 = bpf_get_current_cgroup_id;
    ancestor_cgroup_id(level: i32) -> u64 = bpf_get_current_ancestor_cgroup_id;
}

/// The address of the registers that the current task had when it last left user mode.
#[inline(always)]
pub fn saved_user_registers() -> u64 {
    // SAFETY: the current task outlives the program.
    unsafe { bpf::bpf_task_pt_regs(bpf::bpf_get_current_task_btf()) as u64 }
}

/// Writes the interrupted kernel stack to `frames` and returns its depth.
#[inline(always)]
pub fn kernel_stack<const N: usize>(context: *mut c_void, frames: &mut [u64; N]) -> u32 {
    let size = size_of_val(frames) as u32;
    // SAFETY: the verifier checks `context`, and the helper writes at most `size` bytes.
    let bytes = unsafe { bpf::bpf_get_stack(context, frames.as_mut_ptr().cast(), size, 0) };
    bytes.max(0) as u32 / 8
}
