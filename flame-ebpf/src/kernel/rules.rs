//! Finding a frame's rule: among those that this lane used last, or else in the file's table.

use flame_ebpf::{Code, SEGMENT_WORDS};
use flame_runtimes::mix;
use flame_unwind::arch::rule::Rule;
use flame_unwind::walk::{self, FileOffset, Words};

use crate::maps::TABLES;
use crate::sys::bounded;

const SLOTS: usize = 512;
/// The key of all code without a table.
const NO_TABLE: u64 = u64::MAX;

/// Most frames are callers that recent stacks had too. Searching a table again would miss the CPU's
/// caches three times, as the program has run in between.
pub struct RecentRules([Recent; SLOTS]);

struct Recent {
    /// The table's serial number, which is never 0, and the file offset.
    key: u64,
    words: [u32; 3],
}

impl RecentRules {
    #[inline(always)]
    pub fn find(&mut self, code: &Code, address: u64) -> Rule {
        let offset = address.wrapping_sub(code.bias);
        let key = match code.table != 0 && offset >> u32::BITS == 0 {
            true => u64::from(code.serial) << u32::BITS | offset,
            false => NO_TABLE,
        };
        let recent = &mut self.0[bounded::<SLOTS>((mix(0, key) >> u32::BITS) as u32)];
        if recent.key != key {
            recent.key = key;
            recent.words = Rule::FRAME_POINTER.to_words();
            if key != NO_TABLE
                && let Some(words) =
                    walk::find_rule_words(&Table(code.table.wrapping_add(1)), FileOffset(offset))
            {
                recent.words = words;
            }
        }
        // Read back from the map, so that the verifier checks the step once for all these paths.
        Rule::from_words(core::hint::black_box(recent).words)
    }
}

/// The words of `TABLES` from a position on.
pub struct Table(pub u32);

impl Words for Table {
    #[inline(always)]
    fn word(&self, position: u32) -> Option<u32> {
        let position = self.0.wrapping_add(position);
        let segment = TABLES.get_value(position / SEGMENT_WORDS as u32, &0)?;
        Some(segment[bounded::<SEGMENT_WORDS>(position)])
    }
}
