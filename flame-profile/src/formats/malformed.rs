//! Counting the lines that a reader skips.

use super::{Loaded, ReadError, Warning};
use crate::{Profile, printable};

const EXCERPT_CHARS: usize = 60;
/// A short file may have more lines of banner than of stacks, up to this many.
pub(super) const BANNER_LINES: u64 = 10;

pub(super) struct Malformed {
    expected: &'static str,
    count: u64,
    first: Option<(u64, String)>,
}

impl Malformed {
    /// `expected` says what a line should look like.
    pub fn new(expected: &'static str) -> Self {
        Self {
            expected,
            count: 0,
            first: None,
        }
    }

    pub fn skip(&mut self, number: u64, line: &str) {
        self.count += 1;
        if self.first.as_ref().is_none_or(|(first, _)| number < *first) {
            let start: String = line.chars().take(EXCERPT_CHARS).collect();
            let excerpt = printable(&start).chars().take(EXCERPT_CHARS).collect();
            self.first = Some((number, excerpt));
        }
    }

    /// Fails if more than `limit` lines were skipped.
    pub fn refuse_over(&self, limit: u64) -> Result<(), ReadError> {
        match &self.first {
            Some((line, found)) if self.count > limit => Err(ReadError::Unrecognized {
                line: *line,
                expected: self.expected,
                found: found.clone(),
            }),
            _ => Ok(()),
        }
    }

    /// Fails if most of a file's `lines` were skipped.
    pub fn refuse_most_of(&self, lines: u64) -> Result<(), ReadError> {
        self.refuse_over(BANNER_LINES.max(lines / 2))
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// `profile` with a warning about the skipped lines, or an error if it is empty.
    pub fn finish(self, profile: Profile) -> Result<Loaded, ReadError> {
        if profile.is_empty() {
            self.refuse_over(0)?;
        }
        Loaded::new(profile, Vec::from_iter(self.warning()))
    }

    pub fn warning(self) -> Option<Warning> {
        self.first.map(|(line, found)| Warning::MalformedLines {
            count: self.count,
            line,
            expected: self.expected,
            found,
        })
    }
}
