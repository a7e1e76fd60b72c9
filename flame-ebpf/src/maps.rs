//! The values of the maps.

use bytemuck::{Pod, Zeroable};
use flame_runtimes::{Layout, Runtime, mix};

use crate::records::Task;
use crate::survey::SurveyControl;

/// `MEMBERS` is an array of blocks, which user space maps as one run of memory.
pub const BLOCK_BYTES: usize = 4096;
/// `TABLES` has room for so many arrays, which user space adds when it needs them. That is 16 MiB,
/// of which libc takes 0.12.
pub const TABLE_SEGMENTS: usize = 8;
/// The one value of each has so many words.
pub const SEGMENT_WORDS: usize = 1 << 19;
/// Mappings that the kernel knows for one process. Walks through others finish in user space.
pub const MAX_MAPPINGS: usize = 64;
/// The one value of `SYMBOL` has room for the kernel's longest name, an offset, a size and a module.
pub const SYMBOL_BYTES: usize = 640;

/// The values of `MEMBERS`, a byte for each pid.
pub mod member {
    /// Not sampled.
    pub const OUTSIDE: u8 = 0;
    /// Sampled, as are its children.
    pub const SAMPLED: u8 = 1;
    /// Sampled from its next `execve` on.
    pub const LAUNCHED: u8 = 2;
}

/// The lanes beyond the CPUs' own, for probes that find theirs held by a preempted thread.
pub const SPARE_LANES: u32 = 48;
/// The length of [`Debts::of_spenders`].
pub const SPENDERS: usize = 4096;

/// The one value of `CONTROL`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Control {
    /// 1 while anything is recorded. User space sets it.
    pub is_on: u64,
    /// When a sampled call to an allocator last returned, in monotonic nanoseconds.
    pub last_allocation: u64,
    /// For the survey.
    pub survey: SurveyControl,
    /// One for each budget of walks.
    pub debts: [Debts; 3],
}

/// When a budget will have paid for the walks so far, in monotonic nanoseconds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Debts {
    /// For all of them.
    pub of_all: u64,
    /// For one spender's share, by its hash.
    pub of_spenders: [u64; SPENDERS],
}

/// An entry of `CPUS`. It fills a cache line, which no other CPU's samples touch.
///
/// Together with its scratch space and its count tables it is a *lane*, which takes one sample at a
/// time. Each CPU has one, and programs that can be preempted get more.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CpuState {
    /// Odd while a sample is being taken.
    pub sequence: u64,
    /// Which of this CPU's two count tables takes samples. User space flips it.
    pub active_table: u64,
    /// Events seen, sampled or not.
    pub ticks: u64,
    /// Samples taken.
    pub samples: u64,
    /// Samples that fitted neither the ring nor the count table.
    pub lost_samples: u64,
    /// Pages of stack that may still be copied to user space.
    pub page_credit: u64,
    /// Records that did not fit the ring.
    pub ring_overflows: u64,
    /// The probes that hold this lane or are trying to.
    pub claims: u64,
}

/// A slot of a count table in `COUNTS`, which holds two tables for each CPU.
///
/// A stack's first sample crosses the ring with its frames and claims a slot; its repeats only add
/// to the slot, until user space drains the table.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CountSlot {
    /// The hash of the task and its stack; 0 in a free slot.
    pub hash: u64,
    /// Samples after the first.
    pub repeats: u32,
    /// Samples of this task whose frames did not fit the ring. Such a slot hashes the task alone.
    pub without_stack: u32,
    /// Set in slots that count `without_stack`.
    pub task: Task,
}

/// The value of `WAITING`, by task: a wait whose end is looked out for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct OpenWait {
    /// The thread's CPU time so far, in nanoseconds.
    pub cpu_time: u64,
    /// The looks at its stack that it still deserves.
    pub looks: u64,
}

/// An executable mapping.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Code {
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
    /// An address minus its file offset.
    pub bias: u64,
    /// The position in `TABLES` of the file's serial number, which its table follows; 0 to walk by
    /// frame pointers.
    pub table: u32,
    /// A different number at `table` means that the table was evicted.
    pub serial: u32,
}

/// The value of `PROCESSES`, by pid: the code that the kernel can walk without help.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ProcessCode {
    /// The entry is void unless this matches [`Task::start_time`]: the pid was reused.
    pub start_time: u64,
    /// The entry is void unless this matches [`Task::exec_count`].
    pub exec_count: u64,
    /// Echoed in samples, so that user space can tell those walked with replaced mappings.
    pub generation: u64,
    /// All zero in a process without one.
    pub runtime: Runtime,
    /// Ascending. Unused entries start and end at `i64::MAX`.
    pub mappings: [Code; MAX_MAPPINGS],
}

/// The value of `PROGRAMS`: how each process of a program finds its runtime.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ProgramRuntime {
    /// From the start of the program's code to the runtime's base, or for a library to the pointer
    /// that leads to the loader's list.
    pub distance: u64,
    /// The library's own address of its dynamic section; 0 if the runtime is in the program.
    pub library: u64,
    /// That of the runtime.
    pub layout: Layout,
}

impl ProgramRuntime {
    /// The key for one process that has yet to be sampled, which is all that user space can name by then.
    #[inline(always)]
    pub fn key_of_process(pid: u32, start_code: u64) -> u64 {
        mix(mix(0, pid.into()), start_code)
    }
}
