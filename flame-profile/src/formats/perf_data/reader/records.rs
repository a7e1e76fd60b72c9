//! Cutting the data into records, and expanding those that `perf record -z` compressed.

use std::io::{self, BufRead, BufReader, Read};

use zstd::stream::raw::{Decoder, Operation};

use super::unsupported;
use crate::formats::{MAX_DECOMPRESSED_BYTES, ReadError};
use flame_symbols::perf::Fields;

/// Records of lower kinds are the kernel's.
pub(super) const FIRST_TOOL_KIND: u32 = 64;
pub(super) const ATTRIBUTES: u32 = 64;
const TRACING_DATA: u32 = 66;
pub(super) const BUILD_ID: u32 = 67;
pub(super) const FINISHED_ROUND: u32 = 68;
const AUXTRACE: u32 = 71;
pub(super) const EVENT_UPDATE: u32 = 78;
pub(super) const FEATURE: u32 = 80;
const COMPRESSED: u32 = 81;
const COMPRESSED_WITH_SIZE: u32 = 83;

const HEADER_BYTES: u16 = 8;
const CUT_SHORT: &str = "is cut short";
const DAMAGED: &str = "is damaged";

pub(super) struct Record {
    pub kind: u32,
    pub misc: u16,
    pub body: Vec<u8>,
}

impl Record {
    /// The record at the front of `fields`, if all of it is there.
    pub fn take(fields: &mut Fields) -> Option<Self> {
        let (kind, misc, size) = (fields.u32()?, fields.u16()?, fields.u16()?);
        let body = fields.bytes(size.checked_sub(HEADER_BYTES)?.into())?.into();
        Some(Self { kind, misc, body })
    }
}

pub(super) struct Records<'a> {
    /// Why the records ended early.
    pub damage: Option<&'static str>,
    data: BufReader<Box<dyn Read + 'a>>,
    expander: Expander,
}

impl<'a> Records<'a> {
    pub fn new(data: Box<dyn Read + 'a>) -> io::Result<Self> {
        Ok(Self {
            damage: None,
            data: BufReader::with_capacity(256 << 10, data),
            expander: Expander {
                decoder: Decoder::new()?,
                compressed: Vec::new(),
                has_more: false,
                expanded: Vec::new(),
                taken: 0,
                total: 0,
            },
        })
    }

    pub fn next(&mut self) -> Result<Option<Record>, ReadError> {
        loop {
            if self.expander.total > MAX_DECOMPRESSED_BYTES {
                let limit = MAX_DECOMPRESSED_BYTES >> 30;
                return Err(unsupported(&format!(
                    "it expands past the limit of {limit} GiB"
                )));
            }
            match self.expander.next() {
                Ok(None) => {}
                Ok(record) => return Ok(record),
                Err(_) => return Ok(self.stop(DAMAGED)),
            }
            let Some(record) = self.next_in_file()? else {
                return Ok(None);
            };
            let mut fields = Fields(&record.body);
            match record.kind {
                COMPRESSED => self.expander.feed(&record.body),
                COMPRESSED_WITH_SIZE => match fields.u64().and_then(|size| fields.bytes(size)) {
                    Some(bytes) => self.expander.feed(bytes),
                    None => return Ok(self.stop(DAMAGED)),
                },
                // These two are followed by bytes that their size does not count.
                TRACING_DATA => {
                    self.skip(u64::from(fields.u32().unwrap_or(0)).next_multiple_of(8))?
                }
                AUXTRACE => self.skip(fields.u64().unwrap_or(0))?,
                _ => return Ok(Some(record)),
            }
        }
    }

    fn next_in_file(&mut self) -> io::Result<Option<Record>> {
        let mut buffered = Fields(self.data.buffer());
        if let Some(record) = Record::take(&mut buffered) {
            (self.data).consume(usize::from(HEADER_BYTES) + record.body.len());
            return Ok(Some(record));
        }
        let header = self.bytes(HEADER_BYTES)?;
        let mut fields = Fields(&header);
        let (Some(kind), Some(misc), Some(size)) = (fields.u32(), fields.u16(), fields.u16())
        else {
            return Ok(if header.is_empty() {
                None
            } else {
                self.stop(CUT_SHORT)
            });
        };
        let Some(length) = size.checked_sub(HEADER_BYTES) else {
            return Ok(self.stop(DAMAGED));
        };
        let body = self.bytes(length)?;
        if body.len() < length.into() {
            return Ok(self.stop(CUT_SHORT));
        }
        Ok(Some(Record { kind, misc, body }))
    }

    fn bytes(&mut self, count: u16) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count.into());
        (&mut self.data)
            .take(count.into())
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn skip(&mut self, count: u64) -> io::Result<()> {
        if io::copy(&mut (&mut self.data).take(count), &mut io::sink())? < count {
            self.damage = Some(CUT_SHORT);
        }
        Ok(())
    }

    fn stop(&mut self, damage: &'static str) -> Option<Record> {
        self.damage = Some(damage);
        None
    }
}

/// All compressed records form one zstd stream, and a record may span several of them.
struct Expander {
    decoder: Decoder<'static>,
    compressed: Vec<u8>,
    has_more: bool,
    expanded: Vec<u8>,
    /// Bytes at the start of `expanded` that have been handed out.
    taken: usize,
    total: u64,
}

impl Expander {
    const STEP_BYTES: usize = 128 << 10;

    fn feed(&mut self, bytes: &[u8]) {
        self.compressed.extend(bytes);
        self.has_more = true;
    }

    fn next(&mut self) -> io::Result<Option<Record>> {
        loop {
            let mut fields = Fields(&self.expanded[self.taken..]);
            if let Some(record) = Record::take(&mut fields) {
                self.taken = self.expanded.len() - fields.0.len();
                return Ok(Some(record));
            }
            self.expanded.drain(..std::mem::take(&mut self.taken));
            let kept = self.expanded.len();
            if kept > u16::MAX.into() {
                return Err(io::ErrorKind::InvalidData.into());
            }
            if !self.has_more {
                return Ok(None);
            }
            self.expanded.resize(kept + Self::STEP_BYTES, 0);
            let status =
                (self.decoder).run_on_buffers(&self.compressed, &mut self.expanded[kept..])?;
            self.compressed.drain(..status.bytes_read);
            self.expanded.truncate(kept + status.bytes_written);
            self.total += status.bytes_written as u64;
            self.has_more = status.bytes_written == Self::STEP_BYTES || !self.compressed.is_empty();
        }
    }
}
