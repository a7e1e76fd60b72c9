//! Counting a sample in its CPU's table, and sending the frames of stacks that are new there.

use core::mem::offset_of;

use aya_ebpf::bindings::{BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use flame_ebpf::{CountSlot, CpuState, SampleHeader, Task};
use flame_runtimes::mix;

use crate::maps::{COUNTS, RECORDS, entry, setting};
use crate::notes;
use crate::scratch::{FRAME_WORDS, Scratch};
use crate::sys::{self, Loop, bounded};

const MAX_PROBES: u32 = 8;

#[inline(always)]
pub fn count(state: &mut CpuState, scratch: &mut Scratch) {
    let mut free_slot = None;
    if scratch.is_unfinished() {
        scratch.header.hash = 0;
    } else {
        hash_sample(scratch);
        free_slot = match find_slot(&scratch.header) {
            Some(slot) if slot.hash != 0 => return slot.repeats += 1,
            free_or_none => free_or_none,
        };
    }
    if !send(scratch, scratch.is_awaited() || notes::is_ring_filling()) {
        count_without_stack(state, &mut scratch.header);
    } else if let Some(slot) = free_slot {
        // Claimed only now that user space is sure to get the frames.
        slot.hash = scratch.header.hash;
    }
}

/// Makes sure that user space knows the stack by the header's hash, or counts the sample as lost.
#[inline(always)]
pub fn define(scratch: &mut Scratch) -> Option<()> {
    if !notes::has_room_to_open() {
        return notes::lose();
    }
    if scratch.is_unfinished() {
        scratch.header.hash = mix(scratch.header.hash, scratch.header.time) | 1;
        return send(scratch, true).then_some(()).or_else(notes::lose);
    }
    hash_sample(scratch);
    let slot = find_slot(&scratch.header);
    if slot.as_ref().is_some_and(|slot| slot.hash != 0) {
        return Some(());
    }
    send(scratch, scratch.is_awaited())
        .then_some(())
        .or_else(notes::lose)?;
    if let Some(slot) = slot {
        slot.hash = scratch.header.hash;
    }
    Some(())
}

/// Sends a sample that is neither counted nor named by notes.
#[inline(always)]
pub fn send_alone(scratch: &mut Scratch) -> bool {
    scratch.header.hash = 0;
    send(scratch, scratch.is_awaited() || notes::is_ring_filling())
}

#[inline(always)]
fn send(scratch: &Scratch, wake: bool) -> bool {
    let length = size_of::<SampleHeader>() + 8 * bounded::<FRAME_WORDS>(scratch.word_count);
    // SAFETY: `words` follows `header` without padding, and `length` ends inside it.
    let record = unsafe {
        let start = (&raw const *scratch)
            .cast::<u8>()
            .add(offset_of!(Scratch, header));
        core::slice::from_raw_parts(start, length)
    };
    let flags = if wake {
        BPF_RB_FORCE_WAKEUP
    } else {
        BPF_RB_NO_WAKEUP
    };
    RECORDS.output::<[u8]>(record, flags.into()).is_ok()
}

#[inline(always)]
fn count_without_stack(state: &mut CpuState, header: &mut SampleHeader) {
    state.ring_overflows += 1;
    header.hash = hash_task(&header.task) | 1;
    match find_slot(header) {
        Some(slot) => {
            slot.hash = header.hash;
            sys::copy_words(&mut slot.task, &header.task);
            slot.without_stack += 1;
        }
        None => state.lost_samples += 1,
    }
}

/// The slot with the sample's hash, else a free one, else `None`.
#[inline(always)]
fn find_slot(header: &SampleHeader) -> Option<&'static mut CountSlot> {
    let mut search = FindSlot {
        header,
        found: u64::MAX,
    };
    search.run(MAX_PROBES);
    entry(&COUNTS, search.found as u32)
}

struct FindSlot<'a> {
    header: &'a SampleHeader,
    found: u64,
}

impl Loop for FindSlot<'_> {
    #[inline(always)]
    fn turn(&mut self, probe: u32) -> Option<()> {
        let (header, slots) = (self.header, setting!(count_slots));
        let table_start = (header.lane * 2 + header.table) * slots;
        let home = (header.hash >> 32) as u32;
        let index = table_start + (home.wrapping_add(probe) & (slots - 1));
        let taken_by = entry(&COUNTS, index)?.hash;
        if taken_by != header.hash && taken_by != 0 {
            return Some(());
        }
        self.found = index.into();
        None
    }
}

/// Mixes the stack into the header's hash, which starts as that of the task.
#[inline(always)]
fn hash_sample(scratch: &mut Scratch) {
    let header = &mut scratch.header;
    let end = header.end | (header.runtime_is_cut << 16) | (header.activity << 24);
    header.hash = mix(mix(header.hash, header.generation), end.into());
    header.hash = mix(header.hash, scratch.runtime_hash);
    let frames = header.kernel_depth + header.user_depth;
    HashFrames(scratch).run(frames);
    scratch.header.hash |= 1;
}

struct HashFrames<'a>(&'a mut Scratch);

impl Loop for HashFrames<'_> {
    #[inline(always)]
    fn turn(&mut self, frame: u32) -> Option<()> {
        let Scratch { header, words, .. } = self.0;
        // User frames take two words, of which the second is a stack address.
        let word = frame + frame.saturating_sub(header.kernel_depth);
        header.hash = mix(header.hash, words[bounded::<FRAME_WORDS>(word)]);
        Some(())
    }
}

#[inline(always)]
pub fn hash_task(task: &Task) -> u64 {
    let words: &[u64; size_of::<Task>() / 8] = bytemuck::must_cast_ref(task);
    words
        .iter()
        .fold(setting!(hash_seed), |hash, word| mix(hash, *word))
}
