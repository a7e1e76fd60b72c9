//! Cutting a file into its chunks, of which one is held at a time.

use std::io::Read;
use std::ops::Range;

use super::broken;
use super::cursor::Cursor;
use crate::formats::ReadError;

pub(super) const MAGIC: &[u8] = b"FLR\0";
const HEADER_BYTES: usize = 68;
/// The JDK starts a new chunk at 12 MB, and async-profiler at 100 MB.
const MAX_CHUNK_BYTES: u64 = 1 << 30;
const HAS_COMPRESSED_NUMBERS: u8 = 1;

/// The 64-bit words of the header, after the one with the magic and the version.
const SIZE: usize = 1;
const METADATA_OFFSET: usize = 3;
const START_NANOSECONDS: usize = 4;
const DURATION_NANOSECONDS: usize = 5;
const START_TICKS: usize = 6;
const TICKS_PER_SECOND: usize = 7;

#[derive(Default)]
pub(super) struct Chunk(Vec<u8>);

pub(super) enum Filled {
    Whole,
    End,
    /// The writer was killed or still runs, or the copy was cut.
    Unfinished,
}

impl Chunk {
    /// Replaces this chunk with the next.
    pub fn fill(&mut self, input: &mut dyn Read) -> Result<Filled, ReadError> {
        self.0.clear();
        match input.take(HEADER_BYTES as u64).read_to_end(&mut self.0)? {
            0 => return Ok(Filled::End),
            HEADER_BYTES if self.0.starts_with(MAGIC) => {}
            _ => return Ok(Filled::Unfinished),
        }
        if !matches!(self.0[4..6], [0, 1 | 2]) || self.0[67] & HAS_COMPRESSED_NUMBERS == 0 {
            return Err(ReadError::Broken {
                cause: format!(
                    "it is a Flight Recorder (JFR) file of version {}.{}",
                    self.0[5], self.0[7]
                ),
                advice: "record with JDK 11 or later, or with async-profiler",
            });
        }
        let size = self.word(SIZE);
        if !(HEADER_BYTES as u64..size).contains(&self.word(METADATA_OFFSET)) {
            return Ok(Filled::Unfinished);
        }
        if size > MAX_CHUNK_BYTES {
            let limit = MAX_CHUNK_BYTES >> 30;
            return Err(broken(format_args!(
                "a chunk is over the limit of {limit} GiB"
            )));
        }
        (input.take(size - HEADER_BYTES as u64)).read_to_end(&mut self.0)?;
        Ok(match self.0.len() as u64 == size {
            true => Filled::Whole,
            false => Filled::Unfinished,
        })
    }

    pub fn events(&self) -> Cursor<'_> {
        Cursor(&self.0[HEADER_BYTES..])
    }

    /// The last event that describes the types.
    pub fn metadata(&self) -> Cursor<'_> {
        Cursor(&self.0[self.word(METADATA_OFFSET) as usize..])
    }

    /// In nanoseconds since 1970.
    pub fn span(&self) -> Range<u64> {
        let start = self.word(START_NANOSECONDS);
        start..start.saturating_add(self.word(DURATION_NANOSECONDS))
    }

    /// The time of an event, in nanoseconds since 1970.
    pub fn time(&self, ticks: u64) -> u64 {
        let ticks = ticks.saturating_sub(self.word(START_TICKS));
        self.span()
            .start
            .saturating_add(self.nanoseconds(ticks) as u64)
    }

    pub fn nanoseconds(&self, ticks: u64) -> f64 {
        (ticks as f64 * 1e9 / self.word(TICKS_PER_SECOND).max(1) as f64).round()
    }

    fn word(&self, index: usize) -> u64 {
        u64::from_be_bytes(self.0.as_chunks().0[index])
    }
}
