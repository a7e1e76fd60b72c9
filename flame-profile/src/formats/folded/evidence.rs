//! Whether text is folded stacks at all. Much other text has lines that end in a number.

use crate::formats::ReadError;
use crate::formats::malformed::{BANNER_LINES, Malformed};

/// With so many more bad lines than good ones, the rest of a file is not read.
const HOPELESS_LINES: u64 = 10_000;

pub(super) struct Evidence {
    stacks: u64,
    /// Whether a stack has several frames, or the user has named the format.
    is_sure: bool,
    /// The malformed lines before the first stack.
    banner: u64,
    /// The stacks of one frame that look like rows of a table.
    rows: Malformed,
}

impl Evidence {
    pub fn new(shape: &'static str, is_named: bool) -> Self {
        Self {
            stacks: 0,
            is_sure: is_named,
            banner: 0,
            rows: Malformed::new(shape),
        }
    }

    #[inline]
    pub fn add_stack(&mut self, number: u64, line: &str, names: &str, malformed: &Malformed) {
        if self.stacks == 0 {
            self.banner = malformed.count().min(BANNER_LINES);
        }
        self.stacks += 1;
        self.is_sure = self.is_sure || names.contains(';');
        if !self.is_sure
            && (names.contains("  ")
                || names.contains('\t')
                || !names.contains(char::is_alphabetic))
        {
            self.rows.skip(number, line);
        }
    }

    pub fn refuse_early(&self, malformed: &Malformed) -> Result<(), ReadError> {
        malformed.refuse_over(self.stacks + HOPELESS_LINES)
    }

    pub fn judge(&self, malformed: &Malformed) -> Result<(), ReadError> {
        if self.is_sure {
            return malformed.refuse_over(self.stacks + self.banner);
        }
        malformed.refuse_over(self.stacks / 2)?;
        self.rows.refuse_over(self.stacks / 2)
    }
}
