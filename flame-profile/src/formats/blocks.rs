//! Text in blocks of whole lines.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use super::MAX_LINE_BYTES;

/// Small enough to stay in a core's cache between being read and being parsed.
pub(super) const BLOCK_BYTES: usize = 128 << 10;

/// Whole lines, which need not be valid UTF-8.
#[derive(Default)]
pub(super) struct Block {
    /// Keeps its size from one use to the next, so that it is zeroed only once.
    buffer: Vec<u8>,
    length: usize,
}

impl Block {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Filled {
    Lines,
    End,
    LineTooLong,
}

/// Cuts the input at the same places, however it arrives.
pub(super) struct Blocks<'a> {
    text: Box<dyn Read + 'a>,
    block_bytes: usize,
    /// The start of a line that did not fit into the last block.
    carried: Vec<u8>,
    has_ended: bool,
}

impl<'a> Blocks<'a> {
    pub fn new(input: &'a mut dyn Read, block_bytes: usize) -> Self {
        Self {
            text: Box::new(crate::text::decoded(input)),
            block_bytes,
            carried: Vec::new(),
            has_ended: false,
        }
    }

    pub fn fill(&mut self, block: &mut Block) -> io::Result<Filled> {
        let Block { buffer, length } = block;
        *length = self.carried.len();
        buffer.resize(buffer.len().max(*length), 0);
        buffer[..*length].copy_from_slice(&self.carried);
        self.carried.clear();
        loop {
            let start = *length;
            let end = (start + self.block_bytes).min(MAX_LINE_BYTES + "\r\n".len());
            buffer.resize(buffer.len().max(end), 0);
            *length += self.read_all(&mut buffer[start..end])?;
            if self.has_ended {
                return Ok(if *length == 0 {
                    Filled::End
                } else {
                    Filled::Lines
                });
            }
            // A `\r` at the very end may be half of `\r\n`.
            let searched = &buffer[..*length - usize::from(buffer[*length - 1] == b'\r')];
            let from = start.saturating_sub(1);
            if let Some(at) = memchr::memrchr2(b'\n', b'\r', &searched[from..]) {
                self.carried.extend(&buffer[from + at + 1..*length]);
                *length = from + at + 1;
                return Ok(Filled::Lines);
            }
            if searched.len() > MAX_LINE_BYTES {
                return Ok(Filled::LineTooLong);
            }
        }
    }

    fn read_all(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length < buffer.len() && !self.has_ended {
            match self.text.read(&mut buffer[length..]) {
                Ok(0) => self.has_ended = true,
                Ok(more) => length += more,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(length)
    }
}

/// The first line without its `\n`, `\r\n` or `\r`, and its length with that.
#[inline]
pub(super) fn first_line(text: &[u8]) -> (&[u8], usize) {
    match memchr::memchr2(b'\n', b'\r', text) {
        Some(end) => (
            &text[..end],
            end + 1 + usize::from(text[end..].starts_with(b"\r\n")),
        ),
        None => (text, text.len()),
    }
}

/// Where each line lies, without its ending.
pub(super) fn line_spans(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (line, length) = first_line(text.get(start..).filter(|rest| !rest.is_empty())?);
        start += length;
        Some(start - length..start - length + line.len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_for_any_size_of_block() {
        let text = "one\r\n\r\ntwo\rthree\r\r\na longer line\n\nlast";
        for size in 1..=text.len() + 1 {
            let mut input = text.as_bytes();
            let mut blocks = Blocks::new(&mut input, size);
            let (mut block, mut lines) = (Block::default(), Vec::new());
            while blocks.fill(&mut block).unwrap() == Filled::Lines {
                let text = str::from_utf8(block.bytes()).unwrap();
                lines.extend(line_spans(block.bytes()).map(|span| text[span].to_owned()));
            }
            assert_eq!(
                lines.join("|"),
                "one||two|three||a longer line||last",
                "{size}"
            );
        }
    }
}
