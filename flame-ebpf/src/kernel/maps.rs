//! The maps and the settings. User space sets the number of entries of each map as it loads them.

use aya_ebpf::bindings::BPF_F_MMAPABLE;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, LruHashMap, RingBuf};
use flame_ebpf::{BLOCK_BYTES, BLOCK_WORDS, CountSlot, CpuState, ProcessCode, Settings};

use crate::sample::Scratch;

#[unsafe(no_mangle)]
// SAFETY: `Settings` is plain integers.
pub static SETTINGS: Settings = unsafe { core::mem::zeroed() };

/// Reads one field of `SETTINGS`, which the compiler must not take for the zero that it sees.
macro_rules! setting {
    ($($field:ident).+) => {
        // SAFETY: the pointer is to a field of a static.
        unsafe { (&raw const $crate::maps::SETTINGS.$($field).+).read_volatile() }
    };
}
pub(crate) use setting;

#[map]
pub static CPUS: Array<CpuState> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static COUNTS: Array<CountSlot> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static TABLES: Array<[u32; BLOCK_WORDS]> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static MEMBERS: Array<[u8; BLOCK_BYTES]> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static PROCESSES: LruHashMap<u32, ProcessCode> = LruHashMap::with_max_entries(1, 0);
#[map]
pub static RECORDS: RingBuf = RingBuf::with_byte_size(4096, 0);
/// By CPU. A per-CPU array cannot hold values this large.
#[map]
pub static SCRATCH: Array<Scratch> = Array::with_max_entries(1, 0);

/// An entry that no other CPU's program writes.
#[inline(always)]
#[allow(
    clippy::mut_from_ref,
    reason = "the reference is to the definition, not the entries"
)]
pub fn entry<T>(array: &'static Array<T>, index: u32) -> Option<&'static mut T> {
    // SAFETY: array entries live as long as the program, and the kernel does not nest it on a CPU.
    array.get_ptr_mut(index).map(|entry| unsafe { &mut *entry })
}
