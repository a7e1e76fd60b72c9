//! The three forms of a function's table of lines.

/// The kinds of entry from 3.11, after the ten that stay on their line.
const ONE_LINE: u8 = 10;
const WITHOUT_COLUMNS: u8 = 13;
const LONG: u8 = 14;
const WITHOUT_LINE: u8 = 15;

/// As [`Function::lines`](crate::Function) has them. `is_whole` says that `table` was not cut.
pub(super) fn decode(
    table: &[u8],
    first_line: u32,
    minor: u32,
    is_whole: bool,
) -> Box<[(u32, u32)]> {
    let (mut lines, mut end, mut line) = (Vec::<(u32, u32)>::new(), 0_u32, first_line);
    let mut add = |bytes: u32, line| {
        end = end.saturating_add(bytes);
        match lines.last_mut() {
            Some(last) if last.1 == line => last.0 = end,
            _ if bytes > 0 => lines.push((end, line)),
            _ => {}
        }
    };
    let pairs = (table.as_chunks().0.iter()).map(|&[bytes, change]| (bytes.into(), change as i8));
    match minor {
        ..=9 => {
            for (bytes, change) in pairs {
                add(bytes, line);
                line = line.wrapping_add_signed(change.into());
            }
            add(if is_whole { u32::MAX } else { 0 }, line);
        }
        10 => {
            for (bytes, change) in pairs {
                let has_line = change != i8::MIN;
                line = line.wrapping_add_signed(if has_line { change.into() } else { 0 });
                add(bytes, if has_line { line } else { 0 });
            }
        }
        // Only the first byte of an entry has its top bit set.
        _ => {
            for entry in table.chunk_by(|_, next| *next < 0x80) {
                let kind = entry[0] >> 3 & 15;
                line = line.wrapping_add_signed(match kind {
                    WITHOUT_COLUMNS | LONG => signed_varint(&entry[1..]),
                    ONE_LINE..WITHOUT_COLUMNS => (kind - ONE_LINE).into(),
                    _ => 0,
                });
                add(
                    2 * (u32::from(entry[0] & 7) + 1),
                    if kind == WITHOUT_LINE { 0 } else { line },
                );
            }
        }
    }
    lines.into()
}

/// Six bits a byte, the lowest first. The seventh says that more follow.
fn signed_varint(bytes: &[u8]) -> i32 {
    let length = bytes.iter().take_while(|byte| **byte & 64 != 0).count() + 1;
    let digits = bytes.iter().take(length.min(5)).rev();
    let number = digits.fold(0, |number, byte| number << 6 | i32::from(byte & 63));
    if number & 1 == 0 {
        number >> 1
    } else {
        -(number >> 1)
    }
}
