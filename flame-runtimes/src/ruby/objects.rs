//! Reading Ruby's strings, arrays and symbols.

use flame_unwind::walk::Memory;

use super::layout::RUBY_3_1;
use crate::layout::field;
use crate::walker::Span;

/// The low bits of an object's flags, and their values.
pub(super) const TYPE: u64 = 0x1f;
pub(super) const CLASS: u64 = 2;
pub(super) const MODULE: u64 = 3;
const STRING: u64 = 5;
const ARRAY: u64 = 7;
/// It says that a string's bytes are elsewhere, and that an array's elements are not.
const EMBEDDING_FLAG: u64 = 1 << 13;

/// An operator's id is its number. Any other has four bits of flags, and so is larger than this.
const MAX_OPERATOR_ID: u64 = 1024;
const SYMBOLS_IN_CHUNK: u64 = 512;

/// The bytes of a string. Any other object has none.
#[inline(always)]
pub(super) fn text(version: u32, memory: &impl Memory, string: u64) -> Span {
    let (flags, after_header) = (field(memory, string, 0_u32), string.wrapping_add(16));
    let (length, contents) = (field(memory, after_header, 0_u32), string.wrapping_add(24));
    if flags & TYPE != STRING {
        Span::default()
    } else if flags & EMBEDDING_FLAG != 0 {
        Span::end_of(field(memory, contents, 0_u32), length)
    } else if version == RUBY_3_1 {
        Span::end_of(after_header, (flags >> 14) & 0x1f)
    } else {
        Span::end_of(contents, length)
    }
}

/// An element that the array is known to have. Any other object stands for itself.
#[inline(always)]
pub(super) fn element(memory: &impl Memory, array: u64, index: u64) -> u64 {
    let flags = field(memory, array, 0_u32);
    if flags & TYPE != ARRAY {
        return array;
    }
    let elements = match flags & EMBEDDING_FLAG {
        0 => field(memory, array, 32_u32),
        _ => array.wrapping_add(16),
    };
    field(memory, elements, index.wrapping_mul(8))
}

/// The string of an id. `chunks` holds arrays with a string and a symbol for each.
#[inline(always)]
pub(super) fn name_of_id(memory: &impl Memory, chunks: u64, id: u64) -> u64 {
    let number = if id > MAX_OPERATOR_ID { id >> 4 } else { id };
    let chunk = element(memory, chunks, number / SYMBOLS_IN_CHUNK);
    element(memory, chunk, number % SYMBOLS_IN_CHUNK * 2)
}
