//! Reading and writing profile files.

mod error;
pub mod folded;
mod input;

use std::io::Read;

pub use error::{ReadError, Warning};

use crate::{Metric, Profile};

/// The longest line that is read, in bytes.
pub const MAX_LINE_BYTES: usize = 32 << 20;
/// The deepest stack that is read, in frames.
pub const MAX_DEPTH: usize = 1_000_000;
/// The most that compressed input may expand to, in bytes.
pub const MAX_DECOMPRESSED_BYTES: u64 = 16 << 30;

/// A format that can be read.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    name: &'static str,
    /// Takes decompressed bytes.
    read: fn(&mut dyn Read, &ReadOptions) -> Result<Loaded, ReadError>,
}

const FOLDED: Format = Format {
    name: "folded",
    read: folded::read,
};

impl Format {
    /// Every format that can be read.
    pub const ALL: &[Self] = &[FOLDED];

    /// The format that `--from` calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.name == name)
    }

    /// What `--from` calls this format.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// What a file does not say about itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The format, where the caller knows it.
    pub format: Option<Format>,
    /// What the weights of folded stacks count, if not samples.
    pub folded_metric: Option<Metric>,
}

/// A profile, and what was wrong with the file that it came from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// All that could be read. It has at least one row.
    pub profile: Profile,
    /// For the user to see.
    pub warnings: Vec<Warning>,
}

/// Reads a profile, which may be compressed with gzip or zstd.
pub fn read(input: impl Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let format = options.format.unwrap_or(FOLDED);
    (format.read)(&mut input::decompressed(input)?, options)
}
