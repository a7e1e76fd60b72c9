//! The line of an instruction. Ruby keeps an entry for each change of line, and a bit for each word
//! of code that says whether an entry starts there.

use flame_unwind::walk::Memory;

use crate::layout::field;

/// In `iseq_insn_info`.
const ENTRY_COUNT: u32 = 16;
const RANKS: u32 = 24;
const ENTRY_BYTES: u64 = 12;

/// The ranks of the first so many positions are written out, nine to a word.
const WRITTEN_OUT: u64 = 54;
const WRITTEN_OUT_BYTES: u64 = 48;
/// A block has the rank of its start, that of each of its words, and then the bits.
const BLOCK_POSITIONS: u64 = 512;
const BLOCK_BYTES: u64 = 80;

/// `position` counts words.
#[inline(always)]
pub(super) fn line_at(memory: &impl Memory, table: u64, position: u64) -> u32 {
    let count = field(memory, table, ENTRY_COUNT) as u32 as u64;
    let rank = rank(memory, field(memory, table, RANKS), position);
    let entry = rank.min(count).saturating_sub(1);
    let line = field(memory, field(memory, table, 0_u32), entry * ENTRY_BYTES);
    (line as i32).max(0) as u32
}

/// How many entries start at `position` or before.
#[inline(always)]
fn rank(memory: &impl Memory, ranks: u64, position: u64) -> u64 {
    let Some(position) = position.checked_sub(WRITTEN_OUT) else {
        return (field(memory, ranks, position / 9 * 8) >> (position % 9 * 7)) & 0x7f;
    };
    let block = ranks.wrapping_add(WRITTEN_OUT_BYTES + position / BLOCK_POSITIONS * BLOCK_BYTES);
    let word = position % BLOCK_POSITIONS / 64;
    let mut rank = field(memory, block, 0_u32) as u32 as u64;
    if word > 0 {
        rank += (field(memory, block, 8_u32) >> ((word - 1) * 9)) & 0x1ff;
    }
    let bits = field(memory, block, 16 + word * 8) << (63 - position % 64);
    rank + u64::from(bits.count_ones())
}
