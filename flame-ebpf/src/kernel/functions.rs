//! Copying what names a runtime's function at first sight, while it is sure to exist.

use core::mem::offset_of;

use aya_ebpf::bindings::BPF_RB_NO_WAKEUP;
use flame_ebpf::{FUNCTION_EPOCH_BITS, FUNCTION_RECORD, FunctionRecord};
use flame_runtimes::{PART_BYTES, Span, Walker};

use crate::maps::RECORDS;
use crate::memory::UserMemory;
use crate::scratch::{SENT_SLOTS, Scratch};
use crate::sys::bounded;

/// Whether user space lacks the function of the frame in `scratch`.
#[inline(always)]
pub fn is_new(scratch: &mut Scratch) -> bool {
    stamp(scratch) != *last_sent(scratch)
}

#[inline(always)]
fn stamp(scratch: &Scratch) -> u64 {
    (scratch.frame.id).wrapping_add(scratch.header.time >> FUNCTION_EPOCH_BITS)
}

#[inline(always)]
fn last_sent(scratch: &mut Scratch) -> &mut u64 {
    &mut scratch.sent_functions[bounded::<SENT_SLOTS>((scratch.frame.id >> 32) as u32)]
}

/// Takes a turn at describing the frame in `scratch`, and sends its function if that is the last.
#[inline(always)]
pub fn describe<W: Walker>(memory: impl UserMemory, scratch: &mut Scratch) -> Option<()> {
    let walker = W::in_state(&mut scratch.walker);
    let description = walker.describe(&scratch.runtime.layout, &memory)?;
    scratch.is_describing = 0;
    let record = &mut scratch.function;
    record.kind = FUNCTION_RECORD;
    record.runtime = scratch.header.runtime;
    record.time = scratch.header.time;
    record.id = scratch.frame.id;
    record.facts = description.facts;
    let [name, file, lines] = description.parts;
    record.lengths[0] = copy(memory, name, &mut record.name);
    record.lengths[1] = copy(memory, file, &mut record.file);
    record.lengths[2] = copy(memory, lines, &mut record.lines);
    let length =
        offset_of!(FunctionRecord, lines) + bounded::<{ PART_BYTES[2] }>(record.lengths[2]);
    // SAFETY: `length` ends inside the record.
    let bytes = unsafe { core::slice::from_raw_parts((&raw const *record).cast::<u8>(), length) };
    RECORDS
        .output::<[u8]>(bytes, BPF_RB_NO_WAKEUP.into())
        .ok()?;
    *last_sent(scratch) = stamp(scratch);
    Some(())
}

/// Returns how much was copied.
#[inline(always)]
fn copy<const N: usize>(memory: impl UserMemory, span: Span, room: &mut [u8; N]) -> u32 {
    let length = span.length.min(N as u32 - 1);
    length * u32::from(memory.copy(&mut room[..bounded::<N>(length)], span.address))
}
