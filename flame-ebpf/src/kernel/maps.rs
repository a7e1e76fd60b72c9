//! The settings, and the maps that several files use. User space sets the number of entries of each map as it loads them.

use aya_ebpf::bindings::BPF_F_MMAPABLE;
use aya_ebpf::btf_maps::{self, ArrayOfMaps};
use aya_ebpf::macros::{btf_map, map};
use aya_ebpf::maps::{Array, HashMap, LruHashMap, ProgramArray, RingBuf};
use flame_ebpf::{
    BLOCK_BYTES, Control, CountSlot, CpuState, OpenWait, Pace, ProcessCode, SEGMENT_WORDS,
    SYMBOL_BYTES, Settings, TABLE_SEGMENTS,
};

use crate::sys::bounded;

type Segment = btf_maps::Array<[u32; SEGMENT_WORDS], 1, { BPF_F_MMAPABLE as usize }>;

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
pub static PACES: Array<Pace> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static COUNTS: Array<CountSlot> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[btf_map]
pub static TABLES: ArrayOfMaps<Segment, TABLE_SEGMENTS> = ArrayOfMaps::new();
#[map]
pub static MEMBERS: Array<[u8; BLOCK_BYTES]> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static PROCESSES: LruHashMap<u32, ProcessCode> = LruHashMap::with_max_entries(1, 0);
#[map]
pub static RECORDS: RingBuf = RingBuf::with_byte_size(4096, 0);
#[map]
pub static CONTROL: Array<Control> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static SYMBOL: Array<[u8; SYMBOL_BYTES]> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static WITH_UNWINDERS: ProgramArray = ProgramArray::with_max_entries(1, 0);
#[map]
pub static WAITING: HashMap<u64, OpenWait> = HashMap::with_max_entries(1, 0);

#[inline(always)]
pub fn control() -> Option<&'static mut Control> {
    entry(&CONTROL, 0)
}

#[inline(always)]
pub fn is_on() -> bool {
    control().is_some_and(|control| control.is_on != 0)
}

#[inline(always)]
pub fn member_state(pid: u32) -> Option<&'static mut u8> {
    Some(&mut entry(&MEMBERS, pid / BLOCK_BYTES as u32)?[bounded::<BLOCK_BYTES>(pid)])
}

/// An entry that no other program writes meanwhile, or whose races do no harm.
#[inline(always)]
#[allow(
    clippy::mut_from_ref,
    reason = "the reference is to the definition, not the entries"
)]
pub fn entry<T>(array: &'static Array<T>, index: u32) -> Option<&'static mut T> {
    // SAFETY: array entries live as long as the program, and any bytes are a valid entry.
    array.get_ptr_mut(index).map(|entry| unsafe { &mut *entry })
}
