//! The records other than samples.

use byteorder::LittleEndian;
use linux_perf_event_reader::constants::PERF_RECORD_MISC_MMAP_BUILD_ID;
use linux_perf_event_reader::{
    CommOrExecRecord, EventRecord, ForkOrExitRecord, LostRecord, Mmap2Record, MmapRecord,
    PerfEventAttr, RecordType,
};

/// Where a record of a mapping has the size of its build id.
const BUILD_ID_SIZE_OFFSET: usize = 32;

/// A `perf_event_attr`, unless it is malformed.
pub fn attributes(bytes: &[u8]) -> Option<PerfEventAttr> {
    Some(PerfEventAttr::parse::<_, LittleEndian>(bytes).ok()?.0)
}

/// A record about tasks, mappings or losses. `None` for any other, and for a malformed one.
pub fn parse_record(kind: u32, misc: u16, body: &[u8]) -> Option<EventRecord<'_>> {
    type Order = LittleEndian;
    let data = body.into();
    let parsed = match RecordType(kind) {
        // The library would panic.
        RecordType::MMAP2
            if misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0
                && *body.get(BUILD_ID_SIZE_OFFSET)? > 20 =>
        {
            return None;
        }
        RecordType::MMAP2 => Mmap2Record::parse::<Order>(data, misc).map(EventRecord::Mmap2),
        RecordType::MMAP => MmapRecord::parse::<Order>(data, misc).map(EventRecord::Mmap),
        RecordType::COMM => CommOrExecRecord::parse::<Order>(data, misc).map(EventRecord::Comm),
        RecordType::FORK => ForkOrExitRecord::parse::<Order>(data).map(EventRecord::Fork),
        RecordType::EXIT => ForkOrExitRecord::parse::<Order>(data).map(EventRecord::Exit),
        RecordType::LOST => LostRecord::parse::<Order>(data).map(EventRecord::Lost),
        _ => return None,
    };
    parsed.ok()
}
