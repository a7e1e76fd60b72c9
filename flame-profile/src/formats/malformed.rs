//! Counting the lines that a reader skips.

use super::{Loaded, ReadError, Warning};
use crate::{Profile, printable};

const EXCERPT_CHARS: usize = 60;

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
        let excerpt = || printable(line).chars().take(EXCERPT_CHARS).collect();
        self.first.get_or_insert_with(|| (number, excerpt()));
    }

    /// `profile` with a warning about the skipped lines, or an error if it is empty.
    pub fn finish(self, profile: Profile) -> Result<Loaded, ReadError> {
        let Self {
            expected,
            count,
            first,
        } = self;
        match first {
            None => Loaded::new(profile, Vec::new()),
            Some((line, found)) if profile.is_empty() => Err(ReadError::Unrecognized {
                line,
                expected,
                found,
            }),
            Some((line, found)) => Loaded::new(
                profile,
                vec![Warning::MalformedLines {
                    count,
                    line,
                    expected,
                    found,
                }],
            ),
        }
    }
}
