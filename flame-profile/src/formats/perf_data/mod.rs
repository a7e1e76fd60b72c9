//! `perf.data`, as `perf record` writes it to a file or a pipe.

#[cfg(feature = "perf-data")]
mod reader;

#[cfg(feature = "perf-data")]
pub(super) use reader::{functions_in_build, read_in_place};

use super::Format;

pub(super) const FORMAT: Format = Format {
    name: "perf-data",
    detect: |head| head.bytes.starts_with(MAGIC) || head.bytes.starts_with(BIG_ENDIAN_MAGIC),
    #[cfg(feature = "perf-data")]
    read: reader::read,
    #[cfg(not(feature = "perf-data"))]
    read: |_, _| {
        Err(super::ReadError::Broken {
            cause: "this build cannot read perf.data".into(),
            advice: "pipe `perf script` in, or build with `--features perf-data`",
        })
    },
};

/// This build reads no ELF files.
#[cfg(not(feature = "perf-data"))]
pub(super) fn functions_in_build(_: &str, _: &str, _: &[u64]) -> Option<Vec<String>> {
    None
}

const MAGIC: &[u8] = b"PERFILE2";
const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";
