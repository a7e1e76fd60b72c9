//! Where a CPython interpreter keeps its threads, frames and names.

use bytemuck::{Pod, Zeroable};

/// Byte offsets in the structures of one CPython build.
///
/// One call of the C function that evaluates bytecode runs one or more Python frames, and has a
/// structure on the C stack: a `CFrame` until 3.11, and a frame of its own from 3.12. That address
/// tells which native frame the Python frames belong under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct PythonLayout {
    /// The address of the pointer to the first interpreter; 0 where there is no Python.
    pub interpreters: u64,
    /// 10 for Python 3.10.
    pub minor_version: u32,
    /// `PyInterpreterState.next`.
    pub interpreter_next: u32,
    /// The first `PyThreadState` of an interpreter.
    pub interpreter_threads: u32,
    /// `PyThreadState.thread_id`, which is the `pthread_t`.
    pub thread_id: u32,
    /// `PyThreadState.cframe`, until 3.12.
    pub thread_cframe: u32,
    /// The innermost frame: in the `CFrame` in 3.11 and 3.12, else in the `PyThreadState`.
    pub current_frame: u32,
    /// `CFrame.previous`, until 3.11.
    pub cframe_previous: u32,
    /// A frame's caller.
    pub frame_previous: u32,
    /// A frame's code object.
    pub frame_code: u32,
    /// The byte `is_entry` in 3.11, and `owner` from 3.12.
    pub frame_flag: u32,
    /// `co_qualname`, or `co_name` in 3.10.
    pub code_name: u32,
    /// `co_filename`.
    pub code_file: u32,
    /// Where the characters of a compact ASCII string start.
    pub ascii_data: u32,
    /// Where those of any other compact string start.
    pub unicode_data: u32,
}
