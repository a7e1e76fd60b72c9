//! Copying what names a runtime's function at first sight, while it is sure to exist.

use core::mem::offset_of;

use aya_ebpf::bindings::BPF_RB_NO_WAKEUP;
use flame_ebpf::{FUNCTION_EPOCH_BITS, FUNCTION_RECORD, FunctionRecord};
use flame_runtimes::{PART_BYTES, Span, Walker};

use crate::maps::RECORDS;
use crate::memory::UserMemory;
use crate::scratch::{SENT_SLOTS, Scratch};
use crate::sys::bounded;

/// For the frame in `scratch`, which its walker has just given.
#[inline(always)]
pub fn send_if_new<W: Walker>(memory: impl UserMemory, scratch: &mut Scratch) -> Option<()> {
    let (id, record) = (scratch.frame.id, &mut scratch.function);
    let stamp = id.wrapping_add(scratch.header.time >> FUNCTION_EPOCH_BITS);
    let sent = &mut scratch.sent_functions[bounded::<SENT_SLOTS>((id >> 32) as u32)];
    if *sent == stamp {
        return None;
    }
    let description = W::in_state(&mut scratch.walker).describe(&scratch.runtime.layout, &memory);
    record.kind = FUNCTION_RECORD;
    record.runtime = scratch.header.runtime;
    record.time = scratch.header.time;
    record.id = id;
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
    *sent = stamp;
    Some(())
}

/// Returns how much was copied.
#[inline(always)]
fn copy<const N: usize>(memory: impl UserMemory, span: Span, room: &mut [u8; N]) -> u32 {
    let length = span.length.min(N as u32 - 1);
    length * u32::from(memory.copy(&mut room[..bounded::<N>(length)], span.address))
}
