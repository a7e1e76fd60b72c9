//! Replaying allocations and frees in order, to learn what each stack held at the peak and the end.

use std::sync::Arc;

use flame_ebpf::Note;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::pending::{Charge, Pending};
use super::stack::Stack;
use crate::Stats;

/// About 100 MB.
const MAX_BLOCKS: usize = 3_000_000;
const MAX_STACK_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(super) struct Heap {
    sample_bytes: u64,
    sites: IndexMap<Arc<Stack>, Site, foldhash::fast::RandomState>,
    /// The position in `sites` for the address of each key, which spares hashing its frames.
    positions: HashMap<usize, usize>,
    /// By thread.
    calls: HashMap<u64, Call>,
    /// By pid and address.
    blocks: HashMap<u64, HashMap<u64, Block>>,
    /// What the limits still allow.
    room_for_blocks: usize,
    room_for_stack_bytes: usize,
    has_warned: bool,
    live_bytes: u64,
    peak_bytes: u64,
    /// How often the peak has risen.
    peaks: u64,
}

/// A stack that allocates.
#[derive(Default)]
struct Site {
    /// A fraction where allocations are sampled.
    allocations: f64,
    live_bytes: u64,
    /// By processes that are gone.
    leaked_bytes: u64,
    /// What it held at peak number `peak`. It has not changed since any later one.
    at_peak: u64,
    peak: u64,
}

#[derive(Clone, Copy)]
struct Block {
    site: usize,
    bytes: u64,
}

struct Call {
    /// `None` if there was no room for its stack.
    site: Option<usize>,
    pid: u64,
    size: u64,
    /// What `realloc` was given, with its address.
    replaced: Option<(u64, Block)>,
}

impl Heap {
    pub fn new(sample_bytes: u32) -> Self {
        Self {
            sample_bytes: sample_bytes.into(),
            room_for_blocks: MAX_BLOCKS,
            room_for_stack_bytes: MAX_STACK_BYTES,
            ..Self::default()
        }
    }

    /// The one copy of `stack` that [`Heap::call`] accepts, if there is room for it.
    pub fn intern(&mut self, stack: Arc<Stack>) -> Arc<Stack> {
        if !self.sites.contains_key(&stack) {
            let Some(room) = self.room_for_stack_bytes.checked_sub(stack.size_in_bytes()) else {
                return stack;
            };
            self.room_for_stack_bytes = room;
        }
        let entry = self.sites.entry(stack);
        let (stack, position) = (Arc::clone(entry.key()), entry.index());
        entry.or_default();
        self.positions.insert(Arc::as_ptr(&stack).addr(), position);
        stack
    }

    pub fn call(&mut self, note: &Note, stack: &Arc<Stack>) {
        let site = self.positions.get(&Arc::as_ptr(stack).addr()).copied();
        // Another thread may be given the old address before this call returns.
        let replaced = self.free(note).map(|block| (note.address, block));
        let call = Call {
            site,
            pid: note.pid,
            size: note.amount,
            replaced,
        };
        self.calls.insert(note.thread, call);
    }

    pub fn returned(&mut self, note: &Note, pending: &mut Pending, stats: &mut Stats) {
        let Some(call) = self.calls.remove(&note.thread) else {
            return;
        };
        if note.address == 0 {
            // A `realloc` that fails keeps the old block, but one to no bytes has freed it.
            if let Some((address, block)) = call.replaced.filter(|_| call.size > 0) {
                self.hold(call.pid, address, block);
            }
            return;
        }
        let Some(position) = call.site.filter(|_| self.room_for_blocks > 0) else {
            stats.lost_samples += 1;
            return self.warn_once();
        };
        // The inverse of the chance that the kernel gave it.
        let scale = (self.sample_bytes as f64 / call.size.max(1) as f64).max(1.0);
        let block = Block {
            site: position,
            bytes: (call.size as f64 * scale).round() as u64,
        };
        self.hold(call.pid, note.address, block);

        let site = &mut self.sites[position];
        let before = site.allocations.round();
        site.allocations += scale;
        let allocations = site.allocations.round() - before;
        let charge = Charge {
            at: Some(note.time),
            samples: 1,
            values: [block.bytes as f64, allocations, 0.0, 0.0],
        };
        if let Some((stack, _)) = self.sites.get_index(position) {
            pending.add(stack, charge);
        }
    }

    /// Blocks that were not sampled, or are older than the recording, are not known.
    pub fn freed(&mut self, note: &Note) {
        self.free(note);
    }

    pub fn process_ended(&mut self, pid: u64) {
        for block in self.blocks.remove(&pid).unwrap_or_default().into_values() {
            self.release(block);
            self.sites[block.site].leaked_bytes += block.bytes;
        }
    }

    /// Charges `peak` and `leaked`, and forgets everything.
    pub fn close(&mut self, pending: &mut Pending) {
        let ended = std::mem::take(self);
        // Calls that were under way as the recording ended can still come, and find no room.
        self.has_warned = true;
        for (stack, mut site) in ended.sites {
            site.catch_up(ended.peaks);
            let leaked = site.leaked_bytes + site.live_bytes;
            if site.at_peak + leaked > 0 {
                let charge = Charge {
                    at: None,
                    samples: 0,
                    values: [0.0, 0.0, site.at_peak as f64, leaked as f64],
                };
                pending.add(&stack, charge);
            }
        }
    }

    fn warn_once(&mut self) {
        if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "allocations are lost past {MAX_BLOCKS} live blocks or {} MiB of distinct stacks; \
                 record fewer of them with --sample-bytes",
                MAX_STACK_BYTES >> 20
            );
        }
    }

    fn free(&mut self, note: &Note) -> Option<Block> {
        let block = self.blocks.get_mut(&note.pid)?.remove(&note.address)?;
        self.release(block);
        Some(block)
    }

    fn hold(&mut self, pid: u64, address: u64, block: Block) {
        if let Some(freed_unseen) = self.blocks.entry(pid).or_default().insert(address, block) {
            self.release(freed_unseen);
        }
        let site = &mut self.sites[block.site];
        site.catch_up(self.peaks);
        self.room_for_blocks = self.room_for_blocks.saturating_sub(1);
        site.live_bytes += block.bytes;
        self.live_bytes += block.bytes;
        if self.live_bytes > self.peak_bytes {
            self.peak_bytes = self.live_bytes;
            self.peaks += 1;
        }
    }

    fn release(&mut self, block: Block) {
        let site = &mut self.sites[block.site];
        site.catch_up(self.peaks);
        self.room_for_blocks += 1;
        site.live_bytes -= block.bytes;
        self.live_bytes -= block.bytes;
    }
}

impl Site {
    /// Precedes each change, so that a new peak costs nothing for the sites that it leaves alone.
    fn catch_up(&mut self, peaks: u64) {
        if self.peak != peaks {
            (self.at_peak, self.peak) = (self.live_bytes, peaks);
        }
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::*;

    #[test]
    fn allocations_past_either_limit_are_lost_and_a_free_makes_room() {
        let stack = |frame| {
            let mut stack = Stack::without_frames(Zeroable::zeroed(), None);
            stack.user_frames.push(frame);
            Arc::new(stack)
        };
        let (mut heap, mut pending, mut stats) =
            (Heap::new(0), Pending::default(), Stats::default());
        (heap.room_for_blocks, heap.room_for_stack_bytes) = (2, stack(1).size_in_bytes());
        let at = |address| Note {
            address,
            ..Note::zeroed()
        };
        let mut allocate = |heap: &mut Heap, frame, amount| {
            let stack = heap.intern(stack(frame));
            heap.call(&Note { amount, ..at(0) }, &stack);
            heap.returned(&at(amount), &mut pending, &mut stats);
        };

        for (frame, bytes) in [(1, 1), (2, 2), (1, 4), (1, 8)] {
            allocate(&mut heap, frame, bytes);
        }
        heap.freed(&at(4));
        allocate(&mut heap, 1, 16);
        heap.close(&mut pending);

        assert_eq!(stats.lost_samples, 2);
        assert_eq!(pending.take().sums, [Some([21.0, 3.0, 17.0, 17.0])]);
    }
}
