//! Finding the `Code` that holds an instruction.
//!
//! A function's own pointer would not do: after a deoptimization or an on-stack replacement it leads
//! to other code than the frame runs.

use super::heap::Heap;
use super::layout::is_object;

/// In an `InstructionStream`.
const STREAM_CODE: u32 = 8;
const KIND_MASK: u32 = 15;

const HEADER_ALIGNMENT: u64 = 16;
const SEARCH_STEP_BYTES: u64 = 16 << 10;
const MAX_CODE_BYTES: u64 = 2 << 20;
/// Constants in code can look like the start of an object.
const MAX_CANDIDATES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Baseline,
    Maglev,
    Turbofan,
    RegExp,
    Other,
}

pub struct Code {
    pub tier: Tier,
    /// The address of the first instruction.
    pub start: u64,
    /// The safepoint table follows the instructions.
    pub size: u32,
    /// Deoptimization data, or the bytecode of baseline code.
    pub data: u64,
    /// Source positions, or baseline code's sizes for each bytecode.
    pub positions: u64,
}

impl Code {
    pub fn around(heap: Heap<'_>, address: u64) -> Option<Self> {
        let (types, fields) = (&heap.offsets.types, &heap.version.code);
        let holder = holder_before(heap, address)?;
        let mut code = holder;
        if types.instructions != types.code {
            code = heap.checked(heap.field(holder, STREAM_CODE)?, types.code)?;
            (heap.field(code, fields.stream) == Some(holder)).then_some(())?;
        }
        let start = holder - 1 + heap.version.instructions_header;
        let size: u32 = heap.field(code, fields.size)?;
        (address.checked_sub(start)? < size.into()).then_some(())?;
        let kind = heap.field::<u32>(code, fields.flags)? & KIND_MASK;
        let tier = match kind.checked_sub(heap.offsets.baseline_kind) {
            Some(0) => Tier::Baseline,
            Some(1) => Tier::Maglev,
            Some(2) => Tier::Turbofan,
            _ if kind == heap.version.regexp_kind => Tier::RegExp,
            _ => Tier::Other,
        };
        Some(Self {
            tier,
            start,
            size,
            data: heap.field(code, fields.data)?,
            positions: heap.field(code, fields.positions)?,
        })
    }
}

/// The nearest object of instructions that starts before `address`.
fn holder_before(heap: Heap<'_>, address: u64) -> Option<u64> {
    let mut end = address - address % HEADER_ALIGNMENT;
    let mut candidates = 0;
    while address - end < MAX_CODE_BYTES && candidates < MAX_CANDIDATES {
        let start = end.checked_sub(1)? / SEARCH_STEP_BYTES * SEARCH_STEP_BYTES;
        let bytes = heap.memory.bytes(start, (end - start) as usize)?;
        for (index, header) in bytes.as_chunks::<16>().0.iter().enumerate().rev() {
            let [map, first]: [u64; 2] = bytemuck::pod_read_unaligned(header);
            if is_object(map) && is_object(first) {
                let object = start + HEADER_ALIGNMENT * index as u64 + 1;
                if heap.type_of(object) == Some(heap.offsets.types.instructions) {
                    return Some(object);
                }
                candidates += 1;
            }
        }
        end = start;
    }
    None
}
