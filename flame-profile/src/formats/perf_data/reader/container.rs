//! The layout of a file: a header, the events, the records, and then sections of features.
//!
//! Written to a pipe, all of these are records. linux-perf-data's reader of this layout refuses a
//! file that was cut and allocates whatever a damaged one asks for, so this is ours.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;

use super::super::{BIG_ENDIAN_MAGIC, MAGIC};
use super::header::Header;
use super::{broken, unsupported};
use crate::formats::ReadError;
use flame_symbols::perf::Fields;

const PIPE_HEADER_BYTES: u64 = 16;
const FILE_HEADER_BYTES: u64 = 104;
const SECTION_BYTES: u64 = 16;
const MAX_SECTION_BYTES: u64 = 64 << 20;
/// A longer file is copied to disk.
const MAX_BYTES_IN_MEMORY: u64 = 16 << 20;

pub(super) struct Container<'a> {
    pub header: Header,
    pub data: Box<dyn Read + 'a>,
    /// Whether the end of the file is missing, as when perf was killed.
    pub is_cut: bool,
}

pub(super) fn open(input: &mut dyn Read) -> Result<Container<'_>, ReadError> {
    let mut start = Vec::new();
    (&mut *input)
        .take(PIPE_HEADER_BYTES)
        .read_to_end(&mut start)?;
    match start.split_at_checked(MAGIC.len()) {
        Some((BIG_ENDIAN_MAGIC, _)) => {
            Err(unsupported("this perf.data is from a big-endian machine"))
        }
        Some((MAGIC, size)) if Fields(size).u64() == Some(PIPE_HEADER_BYTES) => Ok(Container {
            header: Header::default(),
            data: Box::new(input),
            is_cut: false,
        }),
        // The build ids, which decide what stacks are walked with, come last.
        Some((MAGIC, _)) => {
            if (&mut *input)
                .take(MAX_BYTES_IN_MEMORY)
                .read_to_end(&mut start)?
                < MAX_BYTES_IN_MEMORY as usize
            {
                return open_file(Cursor::new(start));
            }
            open_file(copy_to_disk(&mut Cursor::new(start).chain(input))?)
        }
        _ => Err(broken("it does not start with `PERFILE2`")),
    }
}

/// Leaves the input at its start.
pub(super) fn is_file(input: &mut (impl Read + Seek)) -> io::Result<bool> {
    let start = read_at(input, 0, PIPE_HEADER_BYTES)?.unwrap_or_default();
    input.rewind()?;
    let size = start
        .strip_prefix(MAGIC)
        .and_then(|size| Fields(size).u64());
    Ok(size.is_some_and(|size| size != PIPE_HEADER_BYTES))
}

pub(super) fn open_file<'a>(mut file: impl Read + Seek + 'a) -> Result<Container<'a>, ReadError> {
    let cut = || broken("it ends in its header");
    let start = read_at(&mut file, 0, FILE_HEADER_BYTES)?.ok_or_else(cut)?;
    let word = |index: usize| u64::from_le_bytes(start.as_chunks().0[index]);
    let (entry_bytes, data_start, data_bytes) = (word(2), word(5), word(6));

    let mut header = Header::default();
    let entries = read_at(&mut file, word(3), word(4))?.ok_or_else(cut)?;
    if entry_bytes <= SECTION_BYTES || entry_bytes > entries.len() as u64 {
        return Err(broken("it lists no events"));
    }
    for entry in entries.chunks_exact(entry_bytes as usize) {
        let (attributes, ids) = entry.split_at(entry.len() - SECTION_BYTES as usize);
        header.add_event(attributes, &section(&mut file, ids)?.ok_or_else(cut)?)?;
    }

    // perf fills in the size of the data when it ends.
    let mut is_cut = data_bytes == 0;
    let features = (0..256).filter(|bit| word(9 + bit / 64) >> (bit % 64) & 1 == 1);
    let mut position = data_start.saturating_add(data_bytes);
    for feature in features.filter(|_| data_bytes != 0) {
        let entry = read_at(&mut file, position, SECTION_BYTES)?;
        position = position.saturating_add(SECTION_BYTES);
        match entry {
            Some(_) if !Header::uses(feature as u64) => {}
            Some(entry) => match section(&mut file, &entry)? {
                Some(bytes) => header.add_feature(feature as u64, &bytes)?,
                None => is_cut = true,
            },
            None => is_cut = true,
        }
    }
    let length = file.seek(SeekFrom::End(0))?;
    file.seek(SeekFrom::Start(data_start.min(length)))?;
    Ok(Container {
        header,
        data: Box::new(file.take(if data_bytes == 0 {
            u64::MAX
        } else {
            data_bytes
        })),
        is_cut,
    })
}

/// The bytes that an offset and a size point at.
fn section(file: &mut (impl Read + Seek), entry: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut entry = Fields(entry);
    let place = entry.u64().zip(entry.u64());
    place.map_or(Ok(None), |(offset, size)| read_at(file, offset, size))
}

/// `None` if the file does not hold them all.
fn read_at(file: &mut (impl Read + Seek), offset: u64, size: u64) -> io::Result<Option<Vec<u8>>> {
    if size > MAX_SECTION_BYTES || offset.saturating_add(size) > file.seek(SeekFrom::End(0))? {
        return Ok(None);
    }
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = vec![0; size as usize];
    file.read_exact(&mut bytes)?;
    Ok(Some(bytes))
}

/// A temporary file that has no name, and that only we could open while it had one.
pub(super) fn copy_to_disk(input: &mut dyn Read) -> Result<File, ReadError> {
    let folder = std::env::temp_dir();
    let no_room = |error: io::Error| ReadError::Broken {
        cause: format!(
            "cannot make a working copy in {} ({error})",
            folder.display()
        ),
        advice: "set TMPDIR to a folder with room for it",
    };
    let path = folder.join(format!("flame-{:016x}", RandomState::new().hash_one(())));
    let mut options = File::options();
    options.read(true).write(true).create_new(true).mode(0o600);
    let mut file = options.open(&path).map_err(no_room)?;
    fs::remove_file(&path).map_err(no_room)?;
    let mut buffer = vec![0; 256 << 10];
    loop {
        match input.read(&mut buffer) {
            Ok(0) => return Ok(file),
            Ok(length) => file.write_all(&buffer[..length]).map_err(no_room)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}
