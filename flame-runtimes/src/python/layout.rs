//! Where a CPython interpreter keeps its threads, frames and names.

use bytemuck::{Pod, Zeroable};

/// The values of [`Frame::kind`](crate::Frame).
pub(super) mod kind {
    pub const RUNNING: u32 = 0;
    /// The outermost coroutine of a task that awaits the one before.
    pub const AWAITER: u32 = 1;
    /// A coroutine that the frame before awaits.
    pub const AWAITED: u32 = 2;
}

/// Byte offsets in the structures of one build, each named after its structure and field. The
/// layout's version is the minor one: 12 for Python 3.12.
///
/// From 3.10 one call of the C function that evaluates bytecode has a structure on the C stack: a
/// `CFrame` until 3.11, and a frame of its own from 3.12.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Offsets {
    /// The address of the pointer to the first interpreter.
    pub interpreters: u64,
    pub interpreter_next: u32,
    pub interpreter_threads: u32,
    /// The `pthread_t`.
    pub thread_id: u32,
    pub thread_cframe: u32,
    /// The innermost frame: in the `CFrame` in 3.11 and 3.12, else in the thread.
    pub current_frame: u32,
    pub cframe_previous: u32,
    pub frame_previous: u32,
    pub frame_code: u32,
    /// The byte `is_entry` in 3.11, and `owner` from 3.12.
    pub frame_flag: u32,
    /// An index until 3.10, and then a pointer.
    pub frame_instruction: u32,
    pub frame_stack_pointer: u32,
    /// Which thread's copy of the bytecode it runs. This and `code_copies` are 0 with the GIL.
    pub frame_copy: u32,
    pub code_copies: u32,
    /// The qualified name from 3.11.
    pub code_name: u32,
    pub code_file: u32,
    pub code_lines: u32,
    pub code_first_line: u32,
    pub code_instructions: u32,
    /// The header of an object ends with this, and any length follows.
    pub object_type: u32,
    pub string_state: u32,
    /// How many bits of that come before the width of a character.
    pub string_width_shift: u32,
    /// Where the characters of a compact ASCII string start. Those of others are 16 bytes later, and
    /// 24 until 3.11.
    pub ascii_data: u32,
    pub set_table: u32,
    pub coroutine_frame: u32,
    pub coroutine_state: u32,
    /// The state of one that awaits another.
    pub awaiting_state: u32,
    /// How far below its stack pointer that other is.
    pub awaited_depth: u32,
    /// These are from `_asyncio`, and 0 until that is loaded.
    pub thread_task: u32,
    pub task_coroutine: u32,
    pub task_awaiter: u32,
    pub task_awaiter_is_set: u32,
    pub task_is_task: u32,
}
