//! What crosses the `RECORDS` ring. Each record starts with its kind.

use bytemuck::{Pod, Zeroable};
use flame_runtimes::PART_BYTES;
use flame_unwind::arch::registers::Registers;

/// The kind of a record that starts with a [`SampleHeader`].
pub const SAMPLE_RECORD: u32 = 1;
/// The kind of a [`StackPage`].
pub const STACK_PAGE_RECORD: u32 = 2;
/// The kind of a [`FunctionRecord`].
pub const FUNCTION_RECORD: u32 = 3;
/// The kind of a [`TimedEvent`](crate::TimedEvent).
pub const NOTE_RECORD: u32 = 4;
/// The kind of a [`Footprint`](crate::Footprint).
pub const FOOTPRINT_RECORD: u32 = 5;

/// The values of [`SampleHeader::activity`].
pub mod activity {
    /// On a CPU.
    pub const RUNNING: u32 = 0;
    /// Off its CPU until something wakes it.
    pub const BLOCKED: u32 = 1;
    /// Off its CPU, though it could run.
    pub const PREEMPTED: u32 = 2;
    /// The same, because its cgroup has used up its CPU time.
    pub const THROTTLED: u32 = 3;
    /// Blocked on a connection that it made itself, so for an answer and not for a request.
    pub const AWAITING_PEER: u32 = 4;
    /// Blocked where no signal reaches it.
    pub const UNINTERRUPTIBLE: u32 = 5;
    /// Blocked on a futex in the way of Rust's mutex.
    pub const CONTENDING: u32 = 6;
    /// Writing to a page that is not there yet. This and those below are about memory.
    pub const FAULTING: u32 = 7;
    /// The same at the start of a [region](crate::REGION_BYTES), which then counts as this stack's.
    pub const CLAIMING: u32 = 8;
    /// No sample, but the [`Footprint`](crate::Footprint) of a process that lives.
    pub const RESIDENT: u32 = 9;
    /// The shared part of that. User space adds this one.
    pub const SHARING: u32 = 10;
    /// The footprint of a process that the kernel has killed for lack of memory.
    pub const KILLED: u32 = 11;
}

/// The kernel's own default limit, `perf_event_max_stack`. On aarch64 a tick has one more: its second
/// is the link register, which holds the caller of a function without a frame.
pub const MAX_KERNEL_FRAMES: usize = 127;
/// Stacks are copied by the smallest of pages, because one fault zeroes a whole read.
pub const PAGE_BYTES: usize = 4096;

/// The deepest stack of a runtime that is read to its root.
pub const MAX_RUNTIME_FRAMES: u32 = 1024;
/// A function in use is sent again every `1 << FUNCTION_EPOCH_BITS` nanoseconds, which is 34 s.
pub const FUNCTION_EPOCH_BITS: u32 = 35;

/// Who was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Task {
    /// The process id in the sampler's PID namespace.
    pub pid: u32,
    /// The real user id.
    pub uid: u32,
    /// 1 if the process is that user's own: the real, effective and saved ids agree, and it is
    /// dumpable. So a user's `sudo` is not.
    pub is_users_own: u64,
    /// The id of the version 2 cgroup.
    pub cgroup_id: u64,
    /// When the process started, in monotonic nanoseconds.
    pub start_time: u64,
    /// Grows with each `execve`.
    pub exec_count: u64,
    /// The main thread's name, ending at the first zero byte.
    pub process_name: [u8; 16],
    /// The running thread's name, ending at the first zero byte.
    pub thread_name: [u8; 16],
}

/// One sample. The kernel's addresses follow it, then an address and a stack pointer for each user
/// frame, then the runtime's [`Frame`](flame_runtimes::Frame)s, each innermost first.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SampleHeader {
    /// [`SAMPLE_RECORD`].
    pub kind: u32,
    /// The lane that took it; see [`CpuState`](crate::CpuState).
    pub lane: u32,
    /// Monotonic nanoseconds.
    pub time: u64,
    /// The hash under which repeats are counted or notes refer to it; else 0.
    pub hash: u64,
    /// The `generation` of the mappings that the walk used.
    pub generation: u64,
    /// Who was running.
    pub task: Task,
    /// The count table, 0 or 1, that holds the repeats.
    pub table: u32,
    /// A `WalkEnd`.
    pub end: u32,
    /// The number of kernel addresses.
    pub kernel_depth: u32,
    /// The number of user frames.
    pub user_depth: u32,
    /// The number of the runtime in its registry, or 0.
    pub runtime: u32,
    /// The number of its frames.
    pub runtime_depth: u32,
    /// 1 if the outer ones are missing.
    pub runtime_is_cut: u32,
    /// One of [`activity`].
    pub activity: u32,
    /// In a sample of the survey, how many waits or faults it stands for; else 0.
    pub scale: u64,
    /// Likewise, the id of the wait or the address of the fault.
    pub subject: u64,
    /// After `WalkEnd::UnknownCode`: a hash of the user and the executable file.
    pub program: u64,
    /// Likewise: where that file's code starts.
    pub start_code: u64,
    /// Likewise: the first frame that was not walked.
    pub registers: Registers,
}

/// A page of the stack of the next sample from the same lane, for finishing its walk.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct StackPage {
    /// [`STACK_PAGE_RECORD`].
    pub kind: u32,
    /// The lane that took the sample.
    pub lane: u32,
    /// The sample's time.
    pub time: u64,
    /// Where the page starts.
    pub address: u64,
    /// Its contents.
    pub bytes: [u8; PAGE_BYTES],
}

/// A copy of a [`Description`](flame_runtimes::Description). It precedes the first sample that refers
/// to it, and ends with the part of `lines` that is in use.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FunctionRecord {
    /// [`FUNCTION_RECORD`].
    pub kind: u32,
    /// The number of the runtime in its registry.
    pub runtime: u32,
    /// The sample's time.
    pub time: u64,
    /// What its frames call it.
    pub id: u64,
    /// For the runtime's own use.
    pub facts: [u32; 4],
    /// Of the three parts that follow.
    pub lengths: [u32; 3],
    padding: u32,
    /// The function's name.
    pub name: [u8; PART_BYTES[0]],
    /// The path of its source.
    pub file: [u8; PART_BYTES[1]],
    /// Its table of lines.
    pub lines: [u8; PART_BYTES[2]],
}
