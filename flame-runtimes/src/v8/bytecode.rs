//! A function's bytecode, and the places in the source that its offsets stand for.

use super::heap::Heap;
use super::layout::SHARED_DATA;
use super::positions::{position_at, varint};

/// In an `InterpreterData`.
const WRAPPED_BYTECODE: u32 = 8;

/// A `BytecodeArray`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bytecode(pub u64);

impl Bytecode {
    /// That of a `SharedFunctionInfo`.
    pub fn of_function(heap: Heap<'_>, shared: u64) -> Option<Self> {
        let mut data = heap.field(shared, SHARED_DATA)?;
        if heap.type_of(data)? == heap.offsets.types.code {
            data = heap.field(data, heap.version.code.data)?;
        }
        Self::in_data(heap, data)
    }

    /// The object itself, or what it wraps.
    pub fn in_data(heap: Heap<'_>, mut data: u64) -> Option<Self> {
        let types = &heap.offsets.types;
        if heap.type_of(data)? == types.interpreter_data {
            data = heap.field(data, WRAPPED_BYTECODE)?;
        }
        heap.checked(data, types.bytecode).map(Self)
    }

    /// V8 makes the table only once it optimizes the function or takes a stack trace through it.
    pub fn script_offset(self, heap: Heap<'_>, offset: u32) -> Option<u32> {
        let table = heap.bytes(heap.field(self.0, heap.version.bytecode_positions)?)?;
        position_at(&table, offset, heap.version.has_position_flags)?.script_offset()
    }

    /// The bytecode that baseline code runs at `code_offset`. `lengths` has the bytes of code for
    /// the prologue, and then for each bytecode.
    pub fn offset_in_baseline(
        self,
        heap: Heap<'_>,
        mut lengths: &[u8],
        code_offset: u32,
    ) -> Option<u32> {
        let count = heap.offsets.bytecode_count as usize;
        let sizes = heap.base.wrapping_add(heap.offsets.bytecode_sizes);
        let sizes = heap.memory.bytes(sizes, 3 * count)?;
        let bytecodes = heap.bytes_from(self.0, heap.offsets.bytecode_data)?;

        let mut left = u64::from(code_offset).saturating_sub(varint(&mut lengths)?);
        let mut offset = 0;
        while let Some(rest) = left.checked_sub(varint(&mut lengths)?) {
            // The first four bytecodes are prefixes, which double or quadruple the operands.
            let scale = match *bytecodes.get(offset)? {
                prefix @ 0..4 => 1 + usize::from(prefix % 2),
                _ => 0,
            };
            offset += scale.min(1);
            let size = sizes.get(scale * count + usize::from(*bytecodes.get(offset)?))?;
            (left, offset) = (rest, offset + usize::from(*size));
        }
        Some(offset as u32)
    }
}
