//! From bytes to text, in the one way for all that users save.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `input` in UTF-8, which it is taken to be unless a byte-order mark says otherwise. Bytes that are
/// not valid there pass as they are.
pub fn decoded(input: impl Read) -> impl Read {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.utf8_passthru(true).strip_bom(true).build(input)
}

/// The same for all of `input`, with U+FFFD for such bytes.
pub fn lossy(input: impl Read) -> impl Read {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(input)
}
