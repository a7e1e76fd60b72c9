//! Safe forms of the BPF helpers and instructions that the programs use.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use aya_ebpf::bindings::{seq_file, task_struct};
use aya_ebpf::helpers::generated as bpf;
use aya_ebpf::programs::PerfEventContext;
use bytemuck::Pod;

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

/// Sets them to zero, likewise.
#[inline(always)]
pub fn clear_words<const N: usize>(words: &mut [u64; N]) {
    for word in words {
        // SAFETY: the pointer comes from a reference.
        unsafe { (&raw mut *word).write_volatile(0) };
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

/// Adds with a locked instruction, which is also a full memory barrier.
#[inline(always)]
pub fn add_atomically(counter: &mut u64, amount: i64) {
    // SAFETY: the instruction touches `counter` alone. `core` has no atomic addition for BPF.
    unsafe {
        core::arch::asm!("lock *(u64 *)({0} + 0) += {1}", in(reg) counter, in(reg) amount);
    }
}

/// `value % N`, computed where the verifier can see it even if the compiler knows it to be
/// needless. `N` is a power of two.
#[inline(always)]
pub fn bounded<const N: usize>(value: u32) -> usize {
    core::hint::black_box(value as usize) % N
}

macro_rules! plain_helpers {
    ($($name:ident() -> $result:ty = $helper:ident;)*) => {$(
        #[inline(always)]
        pub fn $name() -> $result {
            // SAFETY: the helper takes no pointers.
            unsafe { bpf::$helper() }
        }
    )*};
}

plain_helpers! {
    cpu() -> u32 = bpf_get_smp_processor_id;
    monotonic_nanoseconds() -> u64 = bpf_ktime_get_ns;
    current_task() -> u64 = bpf_get_current_task;
    thread_id() -> u64 = bpf_get_current_pid_tgid;
    random() -> u32 = bpf_get_prandom_u32;
}

/// The events, or nanoseconds, since the counter's last sample.
#[inline(always)]
pub fn sample_period(context: &PerfEventContext) -> u64 {
    // SAFETY: the kernel passes a valid context.
    unsafe { (*context.ctx).sample_period }
}

/// The number that user space gave to the probe that has fired.
#[inline(always)]
pub fn attach_cookie(context: *mut c_void) -> u64 {
    // SAFETY: the verifier checks `context`.
    unsafe { bpf::bpf_get_attach_cookie(context) }
}

/// The kernel's `bpf_iter__task`.
#[repr(C)]
pub struct TaskIteration {
    meta: *const IterationMeta,
    task: *mut task_struct,
}

/// The kernel's `bpf_iter_meta`.
#[repr(C)]
struct IterationMeta {
    output: *mut seq_file,
    session: u64,
    position: u64,
}

impl TaskIteration {
    /// Grows with each iterator that is opened.
    #[inline(always)]
    pub fn session(&self) -> u64 {
        // SAFETY: the kernel passes a valid context.
        unsafe { (*self.meta).session }
    }

    #[inline(always)]
    pub fn is_first(&self) -> bool {
        // SAFETY: the kernel passes a valid context.
        unsafe { (*self.meta).position == 0 }
    }

    /// `None` after the last.
    #[inline(always)]
    pub fn task(&self) -> Option<*mut task_struct> {
        (!self.task.is_null()).then_some(self.task)
    }

    #[inline(always)]
    pub fn write_byte(&self) {
        let byte = 0_u8;
        // SAFETY: the kernel passes a valid context, and the helper reads one byte.
        unsafe { bpf::bpf_seq_write((*self.meta).output, (&raw const byte).cast(), 1) };
    }
}

/// Writes the interrupted kernel stack to `frames` and returns its depth.
#[inline(always)]
pub fn kernel_stack<const N: usize>(context: *mut c_void, frames: &mut [u64; N]) -> u32 {
    let size = size_of_val(frames) as u32;
    // SAFETY: the verifier checks `context`, and the helper writes at most `size` bytes.
    let bytes = unsafe { bpf::bpf_get_stack(context, frames.as_mut_ptr().cast(), size, 0) };
    bytes.max(0) as u32 / 8
}

/// The same for a thread that is off its CPU. The kernel leaves out the scheduler's functions.
#[inline(always)]
pub fn kernel_stack_of<const N: usize>(sleeper: *mut task_struct, frames: &mut [u64; N]) -> u32 {
    let size = size_of_val(frames) as u32;
    // SAFETY: the iterator holds the task, and the helper writes at most `size` bytes.
    let bytes = unsafe { bpf::bpf_get_task_stack(sleeper, frames.as_mut_ptr().cast(), size, 0) };
    bytes.max(0) as u32 / 8
}

/// Writes `function+0xOFFSET/0xSIZE` and a zero byte, or the bare address of code without a name.
#[inline(always)]
pub fn print_symbol<const N: usize>(text: &mut [u8; N], mut address: u64) {
    static FORMAT: [u8; 4] = *b"%pS\0";
    let (text, format) = (text.as_mut_ptr().cast(), FORMAT.as_ptr().cast());
    // SAFETY: the helper writes at most `N` bytes, and reads the format's one argument.
    unsafe { bpf::bpf_snprintf(text, N as u32, format, &raw mut address, 8) };
}
