//! The unwind table of one file, and the search in it.
//!
//! A table is a run of 32-bit words, keyed by file offset so that every process can share it:
//!
//! | Part | Words |
//! |---|---|
//! | header | first granule, number of granules, position of the rules |
//! | directory | for each 256-byte granule of code, and one past the last: position of its first row |
//! | rows | `rule number << 8 \| low byte of the offset`, ascending, after one row for "no rule" |
//! | rules | three words each; rule 0 is [`Rule::FRAME_POINTER`] |
//!
//! Positions count words from the start of the table. A row holds until the next one. A granule has
//! about five rows, so a search touches three cache lines: directory, rows and rule.

use super::address::FileOffset;
use crate::arch::rule::Rule;

/// A granule is `1 << GRANULE_BITS` bytes of code.
pub const GRANULE_BITS: u32 = 8;
/// Words before the directory.
pub const HEADER_WORDS: u32 = 3;
/// Words in one rule.
pub const RULE_WORDS: u32 = 3;

const LOW_BYTE: u32 = (1 << GRANULE_BITS) - 1;

/// Random access to a table.
pub trait Words {
    /// The word at `position`, unless that is out of bounds.
    fn word(&self, position: u32) -> Option<u32>;
}

impl Words for [u32] {
    fn word(&self, position: u32) -> Option<u32> {
        self.get(position as usize).copied()
    }
}

/// The rule for the instruction at `file_offset`, or `None` outside the table.
pub fn find_rule(table: &(impl Words + ?Sized), file_offset: FileOffset) -> Option<Rule> {
    find_rule_words(table, file_offset).map(Rule::from_words)
}

/// The same, as the table stores it.
#[inline(always)]
pub fn find_rule_words(
    table: &(impl Words + ?Sized),
    FileOffset(file_offset): FileOffset,
) -> Option<[u32; 3]> {
    let granule = (file_offset >> GRANULE_BITS).wrapping_sub(u64::from(table.word(0)?));
    if granule >= u64::from(table.word(1)?) {
        return None;
    }
    let entry = HEADER_WORDS.wrapping_add(granule as u32);
    let first_row = table.word(entry)?;
    let rows = table.word(entry.wrapping_add(1))?.wrapping_sub(first_row);

    // Row 0 of this search is the last one of the granules before, which holds if none here does.
    let before = first_row.wrapping_sub(1);
    let low_byte = u64::from(file_offset as u32 & LOW_BYTE);
    let advance = |found: u32, stride: u32| {
        let probe = found | stride;
        let exists = mask_if_at_most(u64::from(probe), u64::from(rows)) as u32;
        let row = table.word(before.wrapping_add(probe & exists))?;
        let reached = mask_if_at_most(u64::from(row & LOW_BYTE), low_byte) as u32;
        Some(found | (stride & exists & reached))
    };
    let mut found = 0;
    if rows >= 16 {
        for stride in [128, 64, 32, 16] {
            found = advance(found, stride)?;
        }
    }
    for stride in [8, 4, 2, 1] {
        found = advance(found, stride)?;
    }

    let number = table.word(before.wrapping_add(found))? >> GRANULE_BITS;
    let rule = table.word(2)?.wrapping_add(number * RULE_WORDS);
    Some([
        table.word(rule)?,
        table.word(rule.wrapping_add(1))?,
        table.word(rule.wrapping_add(2))?,
    ])
}

/// All ones if `a <= b`, else zero, for values below 2^63.
///
/// A search built on this has one path for the verifier to follow instead of one for each outcome.
/// `black_box` keeps the compiler from turning it back into a branch.
#[inline(always)]
pub fn mask_if_at_most(a: u64, b: u64) -> u64 {
    !((core::hint::black_box(b.wrapping_sub(a)) as i64 >> 63) as u64)
}
