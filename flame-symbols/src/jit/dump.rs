//! jitdump files, as the kernel's `tools/perf/Documentation/jitdump-specification.txt` gives them.

use super::code_index::CodeIndex;

const MAGIC: u32 = 0x4a69_5444;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
/// A record starts with its kind, its size and a time.
const RECORD_HEADER_BYTES: usize = 16;

/// Whether a mapped file is a runtime's marker for its jitdump.
pub fn is_dump(module: &str) -> bool {
    module.starts_with("jit-") && module.ends_with(".dump")
}

/// Adds the complete records of `bytes`, and returns their length.
pub fn parse(bytes: &[u8], is_start: bool, index: &mut CodeIndex) -> usize {
    let mut used = 0;
    if is_start {
        match (u32_at(bytes, 0), u32_at(bytes, 8)) {
            (Some(MAGIC), Some(size)) if size as usize <= bytes.len() => used = size as usize,
            _ => return 0,
        }
    }
    while let Some(size) = u32_at(bytes, used + 4).map(|size| size as usize)
        && size >= RECORD_HEADER_BYTES
        && let Some(record) = bytes.get(used..used + size)
    {
        apply(record, index);
        used += size;
    }
    used
}

/// Both kinds go on with a pid, a thread id and a virtual address, which end at byte 32.
fn apply(record: &[u8], index: &mut CodeIndex) -> Option<()> {
    match u32_at(record, 0)? {
        CODE_LOAD => {
            let symbol = record.get(56..)?.split(|byte| *byte == 0).next()?;
            index.insert(u64_at(record, 32)?, u64_at(record, 40)?, symbol);
        }
        CODE_MOVE => {
            let symbol = index.remove(u64_at(record, 32)?)?.to_vec();
            index.insert(u64_at(record, 40)?, u64_at(record, 48)?, &symbol);
        }
        _ => {}
    }
    Some(())
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, fields: &[u64], tail: &[u8]) -> Vec<u8> {
        let size = (RECORD_HEADER_BYTES + size_of_val(fields) + tail.len()) as u32;
        [
            bytemuck::cast_slice(&[kind, size, 0, 0]),
            bytemuck::cast_slice(fields),
            tail,
        ]
        .concat()
    }

    #[test]
    fn code_is_loaded_and_moved_wherever_the_file_is_cut() {
        let file = [
            bytemuck::cast_slice(&[MAGIC, 1, 40, 62, 0, 1, 0, 0, 0, 0]).to_vec(),
            record(CODE_LOAD, &[1, 0x100, 0x100, 0x10, 1], b"stays\0code"),
            record(2, &[0; 4], b"debug information"),
            record(CODE_LOAD, &[1, 0x200, 0x200, 0x10, 2], b"moves\0code"),
            record(CODE_MOVE, &[1, 0x300, 0x200, 0x300, 0x10, 2], b""),
        ]
        .concat();

        for cut in 0..file.len() {
            let mut index = CodeIndex::default();
            let used = parse(&file[..cut], true, &mut index);
            assert_eq!(
                used + parse(&file[used..], used == 0, &mut index),
                file.len()
            );

            let found = [0x100, 0x200, 0x30f].map(|address| Some(index.get(address)?.0));
            assert_eq!(found, [Some("stays"), None, Some("moves")]);
        }
    }
}
