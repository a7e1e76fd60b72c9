//! The records other than samples.

use byteorder::LittleEndian;
use linux_perf_event_reader::constants::PERF_RECORD_MISC_MMAP_BUILD_ID;
use linux_perf_event_reader::{
    CommOrExecRecord, CpuMode, EventRecord, ForkOrExitRecord, LostRecord, Mmap2FileId,
    Mmap2InodeAndVersion, Mmap2Record, MmapRecord, PerfEventAttr, RecordType,
};

use super::fields::Fields;

/// A `perf_event_attr`, unless it is malformed.
pub fn attributes(bytes: &[u8]) -> Option<PerfEventAttr> {
    Some(PerfEventAttr::parse::<_, LittleEndian>(bytes).ok()?.0)
}

/// A record about tasks, mappings or losses. `None` for any other, and for a malformed one.
pub fn parse_record(kind: u32, misc: u16, body: &[u8]) -> Option<EventRecord<'_>> {
    type Order = LittleEndian;
    let data = body.into();
    let parsed = match RecordType(kind) {
        RecordType::MMAP2 => return mapping(misc, Fields(body)).map(EventRecord::Mmap2),
        RecordType::MMAP => MmapRecord::parse::<Order>(data, misc).map(EventRecord::Mmap),
        RecordType::COMM => CommOrExecRecord::parse::<Order>(data, misc).map(EventRecord::Comm),
        RecordType::FORK => ForkOrExitRecord::parse::<Order>(data).map(EventRecord::Fork),
        RecordType::EXIT => ForkOrExitRecord::parse::<Order>(data).map(EventRecord::Exit),
        RecordType::LOST => LostRecord::parse::<Order>(data).map(EventRecord::Lost),
        _ => return None,
    };
    parsed.ok()
}

/// The library's took an eighth of a daemon's time in a fork storm, and panics at a long build id.
fn mapping(misc: u16, mut fields: Fields<'_>) -> Option<Mmap2Record<'_>> {
    let (pid, tid) = (fields.u32()? as i32, fields.u32()? as i32);
    let (address, length, page_offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let file_id = if misc & PERF_RECORD_MISC_MMAP_BUILD_ID == 0 {
        Mmap2FileId::InodeAndVersion(Mmap2InodeAndVersion {
            major: fields.u32()?,
            minor: fields.u32()?,
            inode: fields.u64()?,
            inode_generation: fields.u64()?,
        })
    } else {
        let size = fields.u32()? as u8;
        Mmap2FileId::BuildId(fields.bytes(20)?.get(..size.into())?.into())
    };
    Some(Mmap2Record {
        pid,
        tid,
        address,
        length,
        page_offset,
        file_id,
        protection: fields.u32()?,
        flags: fields.u32()?,
        cpu_mode: CpuMode::from_misc(misc),
        path: fields.c_string().into(),
    })
}
