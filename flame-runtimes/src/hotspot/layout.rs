//! Where a JVM keeps its code and its methods.

use bytemuck::{Pod, Zeroable};
use flame_unwind::walk::Memory;

use crate::layout::{field, mix};

/// The values of [`Frame::kind`](crate::Frame).
pub(super) mod kind {
    /// The object is a `Method`, and the position counts from its `ConstMethod`.
    pub const INTERPRETED: u32 = 0;
    /// The object is an `nmethod`, and the position counts from its first instruction.
    pub const COMPILED: u32 = 1;
    /// The object is its name.
    pub const STUB: u32 = 2;
    /// It only leads from one frame to another.
    pub const GLUE: u32 = 3;
}

/// The first version whose blobs hold offsets again, as those of 8 do, and not addresses.
pub(super) const COMPACT_BLOBS: u32 = 23;

/// Byte offsets in the structures of one build, each named after its structure and field. The
/// layout's version is that of the JDK.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Offsets {
    /// The addresses of variables. The first leads to the one heap in 8, and later to an array.
    pub heaps: u32,
    pub interpreter: u32,
    pub call_stub_return: u32,
    pub counters: u32,
    pub array_length: u16,
    pub array_data: u16,
    pub heap_start: u16,
    pub heap_end: u16,
    pub heap_segment_map: u16,
    pub heap_segment_bits: u16,
    pub queue_start: u16,
    pub queue_bytes: u16,
    pub block_bytes: u16,
    pub block_is_used: u16,
    pub blob_name: u16,
    pub blob_header_bytes: u16,
    pub blob_code: u16,
    pub blob_frame_words: u16,
    pub blob_frame_complete: u16,
    pub nmethod_bytes: u16,
    pub nmethod_method: u16,
    pub nmethod_id: u16,
    pub nmethod_entry: u16,
    pub nmethod_stubs: u16,
    pub nmethod_original_pc: u16,
    /// From 23, the address that the next three count from.
    pub nmethod_tables: u16,
    pub nmethod_places: u16,
    pub nmethod_places_end: u16,
    pub nmethod_scopes: u16,
    pub nmethod_metadata: u16,
    /// What that counts from: an offset in 23 and 24, and then an address.
    pub nmethod_metadata_base: u16,
    pub place_bytes: u16,
    pub place_pc: u16,
    pub place_scope: u16,
    pub method_constant: u16,
    pub constant_bytes: u16,
    pub constant_pool: u16,
    pub constant_flags: u16,
    pub constant_code_bytes: u16,
    pub constant_name: u16,
    pub pool_bytes: u16,
    pub pool_class: u16,
    /// It is in the class until 14, and then in the pool.
    pub pool_file: u16,
    pub class_file: u16,
    pub class_name: u16,
    pub symbol_length: u16,
    pub symbol_text: u16,
    /// Sixteen random bits.
    pub symbol_hash: u16,
}

/// The bits of a [`method_id`] that are 0 where the class's name is not in memory, as the names of
/// the JDK's shared classes seldom are. Those are never unloaded.
pub(super) const NAME_BITS: u64 = 0xffff;

/// Tells a method from a later one at its address, whose class can have the very same shape.
#[inline(always)]
pub(super) fn method_id(at: &Offsets, memory: &impl Memory, constant: u64) -> u64 {
    let pool = field(memory, constant, at.constant_pool);
    let name = field(memory, field(memory, pool, at.pool_class), at.class_name);
    let own_name = field(memory, constant, at.constant_name) as u32;
    let addresses = mix(mix(mix(constant, pool), name), own_name.into());
    (addresses | 1 << 16) & !NAME_BITS | field(memory, name, at.symbol_hash) & NAME_BITS
}

/// A place in a blob, which is an address from JDK 9 to 22 and otherwise an offset of 32 bits.
#[inline(always)]
pub(super) fn place_in_blob(version: u32, blob: u64, word: u64) -> u64 {
    match version {
        9..COMPACT_BLOBS => word,
        _ => blob.wrapping_add(u64::from(word as u32)),
    }
}
