//! What can be wrong with a file.

use super::{MAX_DEPTH, MAX_LINE_BYTES};

/// Why a file gave no profile.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The bytes could not be read or decompressed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// There is nothing but blank lines and comments.
    #[error("it holds no stacks; check that the command that wrote it succeeded")]
    Empty,
    /// No format was given, and none fits.
    #[error(
        "it is in no known format (line {line} is `{found}`); name its format with --from, or \
         convert it to folded stacks"
    )]
    #[non_exhaustive]
    UnknownFormat {
        /// The first line that is not a folded stack either, counted from 1.
        line: u64,
        /// The start of that line.
        found: String,
    },
    /// Few lines or none are in the format.
    #[error("line {line}: expected {expected}, found `{found}`; name the right format with --from")]
    #[non_exhaustive]
    Unrecognized {
        /// The first malformed line, counted from 1.
        line: u64,
        /// What a line should look like.
        expected: &'static str,
        /// The start of that line.
        found: String,
    },
    /// The file is in a known format, but its structure is broken or not supported.
    #[error("{cause}; {advice}")]
    #[non_exhaustive]
    Broken {
        /// What is wrong, and where.
        cause: String,
        /// What to do next.
        advice: &'static str,
    },
    /// A line is longer than [`MAX_LINE_BYTES`].
    #[error("line {line} is over the limit of {} MiB; check that this is a profile", MAX_LINE_BYTES >> 20)]
    #[non_exhaustive]
    LineTooLong {
        /// Counted from 1.
        line: u64,
    },
    /// A stack is deeper than [`MAX_DEPTH`].
    #[error("line {line} has more than the limit of {MAX_DEPTH} frames; shorten or remove it")]
    #[non_exhaustive]
    TooDeep {
        /// Counted from 1.
        line: u64,
    },
}

impl ReadError {
    /// Fails if a stack, which has `depth` frames at this line, is too deep.
    pub(super) fn check_depth(depth: usize, line: u64) -> Result<(), Self> {
        if depth > MAX_DEPTH {
            return Err(Self::TooDeep { line });
        }
        Ok(())
    }
}

/// A fault that did not stop the reading.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// Some lines were left out.
    #[error(
        "skipped {count} malformed line{}, starting at line {line}: expected {expected}, found `{found}`",
        if *count == 1 { "" } else { "s" }
    )]
    #[non_exhaustive]
    MalformedLines {
        /// How many.
        count: u64,
        /// The first of them, counted from 1.
        line: u64,
        /// What a line should look like.
        expected: &'static str,
        /// The start of that line.
        found: String,
    },
    /// Part of the file was left out or could not be named, as the text says.
    #[error("{0}")]
    Incomplete(String),
    /// Nearly every line ends in two numbers, yet the file does not look like a comparison.
    #[error(
        "the lines end in two numbers, and the first was read as part of a name; \
         pass --from diff-folded if it is a weight, or --from folded if not"
    )]
    TwoColumns,
}
