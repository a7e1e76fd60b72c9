//! Where a Ruby interpreter keeps its frames and names.

use bytemuck::{Pod, Zeroable};

use crate::thread_local::ThreadLocal;

/// The values of [`Layout::version`](crate::Layout) that keep a class's name among its variables.
pub(super) const RUBY_3_1: u32 = 301;
pub(super) const RUBY_3_2: u32 = 302;

/// The values of `rb_iseq_type`, and one for a method that has no instructions.
#[cfg_attr(
    not(feature = "std"),
    expect(dead_code, reason = "only names need most")
)]
pub(super) mod code_type {
    pub const TOP: u32 = 0;
    pub const METHOD: u32 = 1;
    pub const BLOCK: u32 = 2;
    pub const MAIN: u32 = 7;
    pub const WRITTEN_IN_C: u32 = u32::MAX;
}

/// Addresses are the file's own, and 0 for what was not found.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Offsets {
    /// `ruby_current_ec`.
    pub context: ThreadLocal,
    /// The start and end of the file's code, which is what calls compiled code.
    pub code: [u64; 2],
    /// `ruby_global_symbols.ids`.
    pub symbols: u64,
    /// `rb_cObject`.
    pub object_class: u64,
    /// `ruby_current_vm_ptr`.
    pub vm: u64,
    pub fields: Fields,
}

/// Byte offsets that differ between versions, each named after its structure and field. One that a
/// version lacks is 0.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Fields {
    /// The size of a control frame.
    pub frame_bytes: u32,
    /// In the body of an instruction sequence: the path, which the base label follows.
    pub body_path: u32,
    pub body_lines: u32,
    /// The sequence of the method or file that holds a block.
    pub body_holder: u32,
    pub definition_name: u32,
    pub class_path: u32,
    pub class_attached: u32,
    /// The flag of a singleton class.
    pub is_singleton: u32,
    /// The id of the variable that stands for `class_attached` until 3.2.
    pub attached_id: u32,
    pub vm_shapes: u32,
}
