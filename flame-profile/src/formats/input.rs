//! From a file's bytes to lines of text.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use super::blocks::{BLOCK_BYTES, Block, Blocks, Filled, line_spans};
use super::{MAX_DECOMPRESSED_BYTES, ReadError};

pub(super) fn decompressed<'a>(mut input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    input.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(input);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(Expanding::new(flate2::read::MultiGzDecoder::new(whole))),
        // pzstd starts with a frame that is to be skipped.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(Expanding::new(zstd::Decoder::new(whole)?))
        }
        _ => Box::new(whole),
    })
}

/// Holds a decompressor to its limit, and says that its errors are about compression.
struct Expanding<R> {
    decoder: R,
    allowance: u64,
}

impl<R> Expanding<R> {
    fn new(decoder: R) -> Self {
        Self {
            decoder,
            allowance: MAX_DECOMPRESSED_BYTES,
        }
    }
}

impl<R: Read> Read for Expanding<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|error| {
            let advice = "the file is damaged or cut short, so copy it again";
            io::Error::new(
                error.kind(),
                format!("cannot decompress it ({error}); {advice}"),
            )
        })?;
        self.allowance = self.allowance.checked_sub(length as u64).ok_or_else(|| {
            io::Error::other(format!(
                "it expands past the limit of {} GiB; decompress it into a pipe instead",
                MAX_DECOMPRESSED_BYTES >> 30
            ))
        })?;
        Ok(length)
    }
}

/// The input as valid UTF-8, without a byte-order mark.
pub(super) fn text(input: &mut dyn Read) -> impl BufRead {
    BufReader::with_capacity(64 << 10, crate::text::lossy(input))
}

/// Calls `visit` with each line's number, from 1, and its text without the white space at its end.
/// Returns how many lines are not blank.
pub(super) fn for_each_line(
    input: &mut dyn Read,
    mut visit: impl FnMut(u64, &str) -> Result<(), ReadError>,
) -> Result<u64, ReadError> {
    let mut blocks = Blocks::new(input, BLOCK_BYTES);
    let mut block = Block::default();
    let (mut number, mut with_text) = (0, 0);
    loop {
        match blocks.fill(&mut block)? {
            Filled::Lines => {}
            Filled::End => return Ok(with_text),
            Filled::LineTooLong => return Err(ReadError::LineTooLong { line: number + 1 }),
        }
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(block.bytes());
        for span in line_spans(text.as_bytes()) {
            number += 1;
            // Files joined with `cat` have byte-order marks in their middle.
            let line = text[span].trim_start_matches('\u{feff}').trim_end();
            with_text += u64::from(!line.is_empty());
            visit(number, line)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expanding_past_the_allowance_is_refused() {
        let expand = |length| {
            let mut reader = Expanding {
                decoder: io::repeat(0).take(length),
                allowance: 100,
            };
            io::copy(&mut reader, &mut io::sink())
        };
        assert_eq!(expand(100).unwrap(), 100);
        assert!(expand(101).unwrap_err().to_string().contains("limit"));
    }
}
