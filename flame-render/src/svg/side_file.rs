//! The small text files that go with a picture.

use std::io::{self, Read};

const MAX_MEBIBYTES: u64 = 64;

/// The text of `input`, in UTF-8 unless a byte-order mark says otherwise.
pub(super) fn text(input: impl Read) -> io::Result<String> {
    let mut input = input.take(MAX_MEBIBYTES << 20);
    let mut text = String::new();
    flame_profile::text::lossy(&mut input).read_to_string(&mut text)?;
    if input.limit() == 0 {
        let message = format!("it is over the limit of {MAX_MEBIBYTES} MiB; shorten it");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(text)
}

/// The lines that are not blank, each with its number.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty())
}

pub(super) fn malformed(line: usize, expected: &str) -> io::Error {
    let message = format!("line {line} is not {expected}; mend or delete it");
    io::Error::new(io::ErrorKind::InvalidData, message)
}
