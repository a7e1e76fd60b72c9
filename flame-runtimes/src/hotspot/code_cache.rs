//! Finding the blob that holds an instruction.

use bytemuck::{Pod, Zeroable};
use flame_unwind::walk::Memory;

use super::layout::Offsets;
use crate::layout::{Runtime, field};

/// What the segment map holds for free memory.
const FREE: u64 = 0xff;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Heap {
    start: u64,
    end: u64,
    /// For each segment, how many to go back towards the start of its blob.
    segment_map: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CodeCache {
    heaps: [Heap; 3],
    segment_bits: u64,
    interpreter: [u64; 2],
    /// Where Java code returns to when the VM has called it.
    pub call_stub_return: u64,
    /// The heap that is being searched, and how far that has come.
    searched_start: u64,
    searched_map: u64,
    segment: u64,
}

pub(super) enum Search {
    Going,
    Found(u64),
    Failed,
}

impl CodeCache {
    #[inline(always)]
    pub fn read(&mut self, runtime: &Runtime, at: &Offsets, memory: &impl Memory) {
        let first = field(memory, runtime.base, at.heaps);
        let (count, list) = match runtime.layout.version {
            8 => (1, runtime.base.wrapping_add(at.heaps.into())),
            _ => (
                field(memory, first, at.array_length) as u32,
                field(memory, first, at.array_data),
            ),
        };
        // A missing heap is the last one again, which spares the verifier a path for each count.
        for (number, heap) in (0..).zip(&mut self.heaps) {
            let address = field(memory, list, 8 * count.wrapping_sub(1).min(number));
            heap.start = field(memory, address, at.heap_start);
            heap.end = field(memory, address, at.heap_end);
            heap.segment_map = field(memory, address, at.heap_segment_map);
        }
        self.segment_bits = field(memory, field(memory, list, 0_u8), at.heap_segment_bits) & 0x1f;
        let queue = field(memory, runtime.base, at.interpreter);
        let start = field(memory, queue, at.queue_start);
        let bytes = field(memory, queue, at.queue_bytes) as u32;
        self.interpreter = [start, start.wrapping_add(bytes.into())];
        self.call_stub_return = field(memory, runtime.base, at.call_stub_return);
    }

    #[inline(always)]
    pub fn holds(&self, address: u64) -> bool {
        self.heap_of(address).is_some()
    }

    #[inline(always)]
    pub fn is_interpreter(&self, address: u64) -> bool {
        (self.interpreter[0]..self.interpreter[1]).contains(&address)
    }

    #[inline(always)]
    pub fn begin_search(&mut self, address: u64) -> Option<()> {
        let heap = *self.heap_of(address)?;
        (self.searched_start, self.searched_map) = (heap.start, heap.segment_map);
        self.segment = address.wrapping_sub(heap.start) >> (self.segment_bits & 0x1f);
        Some(())
    }

    #[inline(always)]
    pub fn search(&mut self, at: &Offsets, memory: &impl Memory) -> Search {
        // The map may end with this byte's word.
        let byte = self.searched_map.wrapping_add(self.segment);
        let word = memory.read(byte & !7).unwrap_or(u64::MAX);
        match word >> (byte % 8 * 8) & 0xff {
            FREE => Search::Failed,
            0 => {
                let block = self.segment << (self.segment_bits & 0x1f);
                let block = self.searched_start.wrapping_add(block);
                Search::Found(block.wrapping_add(at.block_bytes.into()))
            }
            distance => {
                self.segment = self.segment.wrapping_sub(distance);
                Search::Going
            }
        }
    }

    #[inline(always)]
    fn heap_of(&self, address: u64) -> Option<&Heap> {
        (self.heaps.iter())
            .find(|it| address.wrapping_sub(it.start) < it.end.wrapping_sub(it.start))
    }
}
