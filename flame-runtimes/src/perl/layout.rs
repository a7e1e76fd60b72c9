//! Where a Perl interpreter keeps its contexts and names.

use bytemuck::{Pod, Zeroable};

use crate::thread_local::ThreadLocal;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Offsets {
    /// `PL_current_context`, in a build with threads.
    pub interpreter: ThreadLocal,
    /// The addresses in the file of `PL_curcop` and `PL_curstackinfo`; 0 in a build with threads.
    pub statement: u64,
    pub stack: u64,
    /// That of `PL_curinterp`, which is the interpreter of the main thread.
    pub first_interpreter: u64,
    pub fields: Fields,
}

/// Byte offsets, each named after its structure and field.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Fields {
    pub interpreter_statement: u32,
    pub interpreter_stack: u32,
    /// The size of a context.
    pub context_bytes: u32,
    /// The caller's.
    pub context_statement: u32,
    /// The operation to go on with; null if the loop over operations returns.
    pub context_return: u32,
    /// The index of the next context that is a call or an `eval`.
    pub context_outer: u32,
    pub context_sub: u32,
    /// In an `eval`, the name that `require` was given.
    pub context_required: u32,
    pub statement_line: u32,
    /// A string with threads, and otherwise a glob that is named `_<` and then that.
    pub statement_file: u32,
    pub stash_name: u32,
    /// Unless it is 0, the name is an array of them.
    pub stash_name_count: u32,
}
