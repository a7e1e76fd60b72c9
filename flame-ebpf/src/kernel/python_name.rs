//! Copying a Python function's names at first sight, while they are sure to exist.

use aya_ebpf::bindings::BPF_RB_NO_WAKEUP;
use flame_ebpf::{
    PYTHON_NAME_EPOCH_BITS, PYTHON_NAME_RECORD, PYTHON_TEXT_BYTES, PythonName, PythonText,
};
use flame_unwind::walk::PythonLayout;

use crate::maps::RECORDS;
use crate::memory::UserMemory;
use crate::sample::Scratch;
use crate::sys::bounded;

/// Functions that a CPU remembers having sent. A collision only sends a name again.
pub const SENT_SLOTS: usize = 4096;

const STRING_LENGTH: u32 = 16;
const STRING_STATE: u32 = 32;
const IS_COMPACT: u8 = 1 << 5;
const IS_ASCII: u8 = 1 << 6;

#[inline(always)]
pub fn send_if_new(
    memory: impl UserMemory,
    layout: &PythonLayout,
    fingerprint: u64,
    [name, file]: [u64; 2],
    scratch: &mut Scratch,
) -> Option<()> {
    let stamp = fingerprint.wrapping_add(scratch.header.time >> PYTHON_NAME_EPOCH_BITS);
    let sent = &mut scratch.python_sent[bounded::<SENT_SLOTS>((fingerprint >> 32) as u32)];
    if *sent == stamp {
        return None;
    }
    let mut record = RECORDS.reserve::<PythonName>(0)?;
    // SAFETY: the ring's memory is initialized, and any bytes are a valid `PythonName`.
    let names = unsafe { record.assume_init_mut() };
    names.kind = PYTHON_NAME_RECORD;
    names.time = scratch.header.time;
    names.fingerprint = fingerprint;
    copy_text(memory, layout, name, &mut names.function);
    copy_text(memory, layout, file, &mut names.file);
    record.submit(BPF_RB_NO_WAKEUP.into());
    *sent = stamp;
    Some(())
}

/// Copies the end of a string, which is the telling part of a path and of a qualified name.
#[inline(always)]
fn copy_text(memory: impl UserMemory, layout: &PythonLayout, string: u64, text: &mut PythonText) {
    let state: u8 = memory.read_field(string, STRING_STATE);
    text.character_bytes = u32::from(state >> 2) & 7;
    let total = memory
        .read_field::<u32>(string, STRING_LENGTH)
        .wrapping_mul(text.character_bytes);
    let length = total.min(PYTHON_TEXT_BYTES as u32 - 4);
    let data = if state & IS_ASCII == 0 {
        layout.unicode_data
    } else {
        layout.ascii_data
    };
    let start = string.wrapping_add(u64::from(data) + u64::from(total - length));
    let wanted = &mut text.bytes[..bounded::<PYTHON_TEXT_BYTES>(length)];
    let is_copied = state & IS_COMPACT != 0 && memory.copy(wanted, start);
    text.length = length * u32::from(is_copied);
}
