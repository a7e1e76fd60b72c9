//! Replaying allocations and frees in order, to learn what each stack held at the peak and the end.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use flame_ebpf::TimedEvent;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::pending::{Charge, Pending};
use super::stack::Stack;
use flame_profile::SampleStats;

/// About 100 MB.
const MAX_BLOCKS: usize = 3_000_000;
const MAX_STACK_BYTES: usize = 128 << 20;
/// All of a process's addresses. A call for as much has failed, however it ended.
const IMPOSSIBLE_BYTES: u64 = 1 << 47;
/// A block that is this old is not on its way out of an outer call.
const SETTLED_NANOSECONDS: u64 = 1_000_000_000;

#[derive(Default)]
pub(super) struct Heap {
    sample_bytes: u64,
    sites: IndexMap<Arc<Stack>, Site, foldhash::fast::RandomState>,
    /// The position in `sites` for the address of each key, which spares hashing its frames.
    positions: HashMap<usize, usize>,
    /// Those that have not returned, by [`TimedEvent::call`].
    calls: HashMap<u64, Call>,
    /// Those that jumped to other code, and whose return was not seen.
    unseen: Vec<Call>,
    /// By thread: its last allocation, which is not charged yet. An outer call that returns a part of
    /// it, as a `calloc` does with what `malloc` gave, takes its place.
    latest: HashMap<u64, Allocation>,
    next_settling: u64,
    has_unseen_returns: bool,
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
    time: u64,
    has_jumped: bool,
}

struct Allocation {
    site: usize,
    pid: u64,
    address: u64,
    size: u64,
    time: u64,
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

    pub fn call(&mut self, note: &TimedEvent, stack: &Arc<Stack>) {
        let site = self.positions.get(&Arc::as_ptr(stack).addr()).copied();
        // Another thread may be given the old address before this call returns.
        let replaced = (self.free(note.pid, note.address)).map(|block| (note.address, block));
        let call = Call {
            site,
            pid: note.pid,
            size: note.amount,
            replaced,
            time: note.time,
            has_jumped: false,
        };
        // Without a jump, it was an exception or a `longjmp` that ended the last call in this place.
        let last = self.calls.insert(note.call, call);
        self.unseen.extend(last.filter(|it| it.has_jumped));
    }

    pub fn jumped(&mut self, note: &TimedEvent) {
        if let Some(call) = self.calls.get_mut(&note.call) {
            call.has_jumped = call.size < IMPOSSIBLE_BYTES;
        }
    }

    pub fn returned(&mut self, note: &TimedEvent, pending: &mut Pending, stats: &mut SampleStats) {
        let was_peak = self.live_bytes == self.peak_bytes;
        let has_inner = self.take_back_inner(note);
        if let Some(call) = self.calls.remove(&note.call) {
            self.finish(call, note, pending, stats);
        }
        if has_inner && was_peak {
            self.peak_bytes = self.live_bytes;
            self.peaks += 1;
        }
        if note.time >= self.next_settling {
            self.settle(note.time, pending);
        }
    }

    /// Charges what can no longer change at the time `now`.
    pub fn settle(&mut self, now: u64, pending: &mut Pending) {
        self.next_settling = now.saturating_add(SETTLED_NANOSECONDS);
        let is_settled = |it: &Allocation| it.time + SETTLED_NANOSECONDS <= now;
        for (_, it) in Vec::from_iter(self.latest.extract_if(|_, it| is_settled(it))) {
            self.charge(it.site, it.size, it.time, pending);
        }
        for call in std::mem::take(&mut self.unseen) {
            self.has_unseen_returns = true;
            if let Some(site) = call.site {
                self.charge(site, call.size, call.time, pending);
            }
        }
    }

    /// Forgets the block that a call inside this one gave, if this one gives it again.
    fn take_back_inner(&mut self, note: &TimedEvent) -> bool {
        let Entry::Occupied(latest) = self.latest.entry(note.thread) else {
            return false;
        };
        let inner = latest.get();
        let offset = note.address.wrapping_sub(inner.address);
        if inner.time < note.amount || offset >= inner.size.max(1) {
            return false;
        }
        let inner = latest.remove();
        self.free(inner.pid, inner.address);
        true
    }

    fn finish(
        &mut self,
        call: Call,
        note: &TimedEvent,
        pending: &mut Pending,
        stats: &mut SampleStats,
    ) {
        if note.address == 0 {
            // A `realloc` that fails keeps the old block, but one to no bytes has freed it.
            if let Some((address, block)) = call.replaced.filter(|_| call.size > 0) {
                self.hold(call.pid, address, block);
            }
            return;
        }
        let Some(site) = call.site.filter(|_| self.room_for_blocks > 0) else {
            stats.lost_samples += 1;
            return self.warn_once();
        };
        let bytes = self.bytes_of(call.size);
        self.hold(call.pid, note.address, Block { site, bytes });
        let allocation = Allocation {
            site,
            pid: call.pid,
            address: note.address,
            size: call.size,
            time: note.time,
        };
        if let Some(last) = self.latest.insert(note.thread, allocation) {
            self.charge(last.site, last.size, last.time, pending);
        }
    }

    /// The inverse of the chance that the kernel gives a block of this size.
    fn scale_of(&self, size: u64) -> f64 {
        (self.sample_bytes as f64 / size.max(1) as f64).max(1.0)
    }

    fn bytes_of(&self, size: u64) -> u64 {
        (size as f64 * self.scale_of(size)).round() as u64
    }

    fn charge(&mut self, position: usize, size: u64, time: u64, pending: &mut Pending) {
        let (scale, bytes) = (self.scale_of(size), self.bytes_of(size));
        if let Some((stack, site)) = self.sites.get_index_mut(position) {
            let before = site.allocations.round();
            site.allocations += scale;
            let charge = Charge {
                at: Some(time),
                samples: 1,
                values: [bytes as f64, site.allocations.round() - before, 0.0, 0.0],
            };
            pending.add(stack, charge);
        }
    }

    /// Blocks that were not sampled, or are older than the recording, are not known.
    pub fn freed(&mut self, note: &TimedEvent) {
        self.free(note.pid, note.address);
    }

    pub fn process_ended(&mut self, pid: u64) {
        for block in self.blocks.remove(&pid).unwrap_or_default().into_values() {
            self.release(block);
            self.sites[block.site].leaked_bytes += block.bytes;
        }
    }

    /// Charges `peak` and `leaked`, and forgets everything.
    pub fn close(&mut self, pending: &mut Pending) {
        let open = self.calls.drain().map(|(_, call)| call);
        self.unseen.extend(open.filter(|call| call.has_jumped));
        self.settle(u64::MAX, pending);
        if self.has_unseen_returns {
            tracing::warn!(
                "`peak` and `leaked` lack some blocks, as the allocator returned them from code \
                 that it reached through a pointer"
            );
        }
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

    fn free(&mut self, pid: u64, address: u64) -> Option<Block> {
        let block = self.blocks.get_mut(&pid)?.remove(&address)?;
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
            let mut stack = Stack::without_frames(Zeroable::zeroed(), None, Arc::default());
            stack
                .user_frames
                .push(flame_unwind::walk::CodeAddress(frame));
            Arc::new(stack)
        };
        let (mut heap, mut pending, mut stats) =
            (Heap::new(0), Pending::default(), SampleStats::default());
        (heap.room_for_blocks, heap.room_for_stack_bytes) = (2, stack(1).size_in_bytes());
        let at = |address| TimedEvent {
            address,
            ..TimedEvent::zeroed()
        };
        let mut allocate = |heap: &mut Heap, frame, amount| {
            let stack = heap.intern(stack(frame));
            heap.call(&TimedEvent { amount, ..at(0) }, &stack);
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
