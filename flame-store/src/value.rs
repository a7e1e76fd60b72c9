//! Messages as the store keeps them: compressed, behind a checksum.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::Path,
};

use prost::{Message, bytes::Bytes};
use zstd::bulk::Decompressor;

use super::ShardError;

/// Higher levels of zstd take six times as long, and tens of megabytes for a large value.
const COMPRESSION: i32 = 6;

/// A plain file of values.
#[derive(Message)]
pub struct Values {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    values: Vec<Bytes>,
    /// Tells a file that was cut short between two values.
    #[prost(uint64, optional, tag = "2")]
    count: Option<u64>,
}

pub fn encode(message: &impl Message) -> io::Result<Vec<u8>> {
    let compressed = zstd::bulk::compress(&message.encode_to_vec(), COMPRESSION)?;
    Ok(with_checksum(&compressed))
}

/// One message with the fields of all `parts`, each of which starts a block of zstd.
pub fn encode_in_parts(parts: impl Iterator<Item = impl Message>) -> io::Result<Vec<u8>> {
    let parts = Vec::from_iter(parts.map(|it| it.encode_to_vec()));
    let mut encoder = zstd::Encoder::new(Vec::new(), COMPRESSION)?;
    encoder.set_pledged_src_size(Some(parts.iter().map(|it| it.len() as u64).sum()))?;
    for part in parts {
        encoder.write_all(&part)?;
        encoder.flush()?;
    }
    Ok(with_checksum(&encoder.finish()?))
}

pub fn decode<T: Message + Default>(value: &[u8]) -> Result<T, ShardError> {
    T::decode(unpack(value)?.as_slice()).map_err(ShardError::damaged)
}

/// The encoded message in a value.
pub fn unpack(value: &[u8]) -> Result<Vec<u8>, ShardError> {
    let compressed = checked(value).ok_or_else(|| ShardError::damaged("a checksum is wrong"))?;
    let size = zstd::zstd_safe::get_frame_content_size(compressed);
    let size = size.ok().flatten().unwrap_or(0) as usize;
    // Setting one up takes as long as a small value does.
    thread_local!(static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default());
    (DECOMPRESSOR.with_borrow_mut(|it| it.decompress(compressed, size)))
        .map_err(ShardError::damaged)
}

/// Returns once the file's bytes are on the disk.
pub fn write_file(path: &Path, values: Vec<Vec<u8>>) -> io::Result<()> {
    let count = Some(values.len() as u64);
    let values = values.into_iter().map(Bytes::from).collect();
    let mut file = File::create(path)?;
    file.write_all(&Values { values, count }.encode_to_vec())?;
    file.sync_all()
}

/// Puts a few bytes behind a checksum. Within one sector that is atomic, and needs no free space.
pub fn write_in_place(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let bytes = with_checksum(bytes);
    let mut options = File::options();
    let mut file = options.write(true).create(true).open(path)?;
    file.write_all(&bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_data()
}

pub fn read_file(path: &Path) -> Result<Vec<Bytes>, ShardError> {
    let bytes = fs::read(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => ShardError::damaged("a file is missing"),
        _ => error.into(),
    })?;
    let Values { values, count } =
        Values::decode(Bytes::from(bytes)).map_err(ShardError::damaged)?;
    let is_whole = count == Some(values.len() as u64);
    (is_whole.then_some(values)).ok_or_else(|| ShardError::damaged("a file is cut short"))
}

pub fn with_checksum(bytes: &[u8]) -> Vec<u8> {
    [&crc32fast::hash(bytes).to_be_bytes(), bytes].concat()
}

/// The bytes behind a checksum, if it is right.
pub fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (checksum, rest) = bytes.split_first_chunk()?;
    (*checksum == crc32fast::hash(rest).to_be_bytes()).then_some(rest)
}
