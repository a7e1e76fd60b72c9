//! V8's table from offsets in code or bytecode to positions in the source.

/// A place in a script, and which inlined call of optimized code it is in.
#[derive(Clone, Copy)]
pub struct Position(pub u64);

impl Position {
    /// Whether it is in V8's own source.
    fn is_external(self) -> bool {
        self.0 & 1 == 1
    }

    /// In UTF-16 units.
    pub fn script_offset(self) -> Option<u32> {
        let offset = (self.0 >> 1) as u32 & 0x3fff_ffff;
        offset.checked_sub(1).filter(|_| !self.is_external())
    }

    pub fn inlining(self) -> Option<usize> {
        usize::from((self.0 >> 31) as u16).checked_sub(1)
    }
}

/// Takes a number that has seven bits in each byte, the lowest first.
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|it| it & 0x80 == 0)?;
    let digits = bytes.split_off(..=last)?.iter().rev();
    Some(digits.fold(0, |number, digit| number << 7 | u64::from(digit & 0x7f)))
}

/// The last entry at or before `offset`.
pub fn position_at(mut table: &[u8], offset: u32, has_flags: bool) -> Option<Position> {
    // The function's entry counts as offset -1.
    let (mut after_entry, mut position, mut found) = (0_u64, 0_u64, None);
    while let Some((step, change)) = varint(&mut table).zip(varint(&mut table)) {
        after_entry = after_entry.saturating_add(step >> (1 + u32::from(has_flags)));
        if after_entry > u64::from(offset) + 1 {
            break;
        }
        position = position.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
        found = Some(Position(position));
    }
    found
}
