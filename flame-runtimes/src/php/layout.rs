//! Where a PHP interpreter keeps what differs between its versions and builds.

use bytemuck::{Pod, Zeroable};

use crate::thread_local::ThreadLocal;

/// Addresses are the file's own.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Offsets {
    /// `executor_globals`, or in a thread-safe build the distance to those from `thread_globals`.
    pub globals: u64,
    /// `_tsrm_ls_cache`.
    pub thread_globals: ThreadLocal,
    /// The start and end of the file's code, which is what calls the evaluator.
    pub code: [u64; 2],
    pub is_thread_safe: u32,
    /// `current_execute_data`, in the globals.
    pub current_frame: u32,
    /// `filename` in an `op_array`, which the first and the last line follow.
    pub function_file: u32,
    /// The evaluator's frame ends this far above the register with this number.
    pub frame_register: u16,
    pub frame_bytes: u16,
}
