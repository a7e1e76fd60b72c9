//! Sending [`TimedEvent`]s.

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use bytemuck::Pod;
use flame_ebpf::{NOTE_RECORD, SampleHeader, TimedEvent};

use crate::maps::{CPUS, RECORDS, entry, setting};
use crate::sys;

/// A note of this moment, without a stack.
#[inline(always)]
pub fn plain(what: u32) -> TimedEvent {
    TimedEvent {
        kind: NOTE_RECORD,
        what,
        time: sys::monotonic_nanoseconds(),
        lane: 0,
        table: 0,
        hash: 0,
        thread: 0,
        pid: 0,
        call: 0,
        amount: 0,
        address: 0,
    }
}

/// A note on the stack that has just been defined.
#[inline(always)]
pub fn on_stack(what: u32, header: &SampleHeader) -> TimedEvent {
    TimedEvent {
        kind: NOTE_RECORD,
        what,
        time: header.time,
        lane: header.lane,
        table: header.table,
        hash: header.hash,
        pid: header.task.pid.into(),
        thread: 0,
        call: 0,
        amount: 0,
        address: 0,
    }
}

/// Counts the note as lost if it does not fit.
#[inline(always)]
pub fn send(note: TimedEvent) -> Option<()> {
    emit(|record| sys::copy_words(record, &note)).or_else(lose)
}

/// Sends a record that `fill` writes in place, if it fits.
#[inline(always)]
pub fn emit<T: Pod>(fill: impl FnOnce(&mut T)) -> Option<()> {
    let mut record = RECORDS.reserve::<T>(0)?;
    // SAFETY: the ring's memory is initialized, and any bytes are a valid `T`.
    fill(unsafe { record.assume_init_mut() });
    let flags = if is_ring_filling() {
        BPF_RB_FORCE_WAKEUP
    } else {
        BPF_RB_NO_WAKEUP
    };
    record.submit(flags.into());
    Some(())
}

/// The end of the ring is kept for the notes that close what others have opened.
#[inline(always)]
pub fn has_room_to_open() -> bool {
    RECORDS.query(BPF_RB_AVAIL_DATA.into()) < setting!(ring_bytes) / 16 * 15
}

#[inline(always)]
pub fn is_ring_filling() -> bool {
    RECORDS.query(BPF_RB_AVAIL_DATA.into()) > setting!(ring_bytes) / 4
}

/// Counts one event as lost, and returns `None`.
#[inline(always)]
pub fn lose<T>() -> Option<T> {
    sys::add_atomically(&mut entry(&CPUS, sys::cpu())?.lost_samples, 1);
    None
}
