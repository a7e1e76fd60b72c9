//! What crosses the `RECORDS` ring. Each record starts with its kind.

use bytemuck::{Pod, Zeroable};
use flame_unwind::walk::Registers;

/// The kind of a record that starts with a [`SampleHeader`].
pub const SAMPLE_RECORD: u32 = 1;
/// The kind of a [`StackPage`].
pub const STACK_PAGE_RECORD: u32 = 2;
/// The kind of a [`PythonName`].
pub const PYTHON_NAME_RECORD: u32 = 3;
/// The kind of a [`Note`](crate::Note).
pub const NOTE_RECORD: u32 = 4;

/// The values of [`SampleHeader::activity`].
pub mod activity {
    /// On a CPU.
    pub const RUNNING: u32 = 0;
    /// Off its CPU until something wakes it.
    pub const BLOCKED: u32 = 1;
    /// Off its CPU, though it could run.
    pub const PREEMPTED: u32 = 2;
}

/// The kernel's own default limit, `perf_event_max_stack`.
pub const MAX_KERNEL_FRAMES: usize = 127;
/// Stacks are copied a page at a time, because one fault zeroes a whole read.
pub const PAGE_BYTES: usize = 4096;

/// The deepest Python stack that is read to its root.
pub const MAX_PYTHON_FRAMES: usize = 1024;
/// Room for a Python function's name, and for its file's.
pub const PYTHON_TEXT_BYTES: usize = 256;
/// A name in use is sent again every `1 << PYTHON_NAME_EPOCH_BITS` nanoseconds, which is 34 s.
pub const PYTHON_NAME_EPOCH_BITS: u32 = 35;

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

/// A frame of a user stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct UserFrame {
    /// An address inside the running instruction.
    pub code_address: u64,
    /// The frame's stack pointer.
    pub stack_pointer: u64,
}

/// A frame of a Python stack.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct PythonFrame {
    /// The fingerprint of a [`PythonName`]; 0 for a frame that runs no code.
    pub function: u64,
    /// In the outermost of the frames that one native call runs, an address in that call's stack
    /// frame; else 0.
    pub native_stack_address: u64,
}

/// One sample. The kernel's addresses follow it, then the [`UserFrame`]s, then the
/// [`PythonFrame`]s, each innermost first.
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
    /// The number of Python frames.
    pub python_depth: u32,
    /// 1 if the outer Python frames are missing.
    pub python_is_cut: u32,
    /// One of [`activity`].
    pub activity: u32,
    padding: u32,
    /// After `WalkEnd::UnknownCode`: the first frame that was not walked.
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

/// The names of a Python function. It precedes the first sample that refers to it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PythonName {
    /// [`PYTHON_NAME_RECORD`].
    pub kind: u32,
    padding: u32,
    /// The sample's time.
    pub time: u64,
    /// A hash of the process, the code object's address and its names.
    pub fingerprint: u64,
    /// The qualified name.
    pub function: PythonText,
    /// The path of the source file.
    pub file: PythonText,
}

/// The end of a Python string, as the interpreter stores it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PythonText {
    /// 1, 2 or 4.
    pub character_bytes: u32,
    /// The part of `bytes` in use.
    pub length: u32,
    /// The characters.
    pub bytes: [u8; PYTHON_TEXT_BYTES],
}
