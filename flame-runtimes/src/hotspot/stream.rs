//! HotSpot's compressed numbers, of which it makes its tables of scopes and of lines.

/// From this version on no byte of a number is zero.
const WITHOUT_ZEROS: u32 = 20;
/// So many of a byte's values say that a further byte follows.
const CONTINUED_VALUES: u32 = 64;
const MAX_NUMBER_BYTES: u32 = 5;
/// In a table of lines, two numbers follow this byte.
const LONG_ENTRY: u8 = 0xff;

pub(super) struct Stream<'a> {
    bytes: std::slice::Iter<'a, u8>,
    least_byte: u32,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8], version: u32) -> Self {
        Self {
            bytes: bytes.iter(),
            least_byte: (version >= WITHOUT_ZEROS).into(),
        }
    }

    pub fn number(&mut self) -> Option<u32> {
        let mut sum = 0_u32;
        for place in 0..MAX_NUMBER_BYTES {
            let byte = u32::from(*self.bytes.next()?);
            sum = sum.wrapping_add(byte.checked_sub(self.least_byte)? << (6 * place));
            if byte < 256 - CONTINUED_VALUES {
                break;
            }
        }
        Some(sum)
    }

    /// The line of the entry that starts nearest before `bytecode`. Entries are in any order.
    pub fn line_at(mut self, bytecode: u32) -> Option<u32> {
        let (mut start, mut line) = (0_u32, 0_u32);
        let entries = std::iter::from_fn(|| {
            let (bytes, lines) = match *self.bytes.next()? {
                0 => return None,
                LONG_ENTRY => (self.signed()?, self.signed()?),
                both => ((both >> 3).into(), (both & 7).into()),
            };
            (start, line) = (
                start.wrapping_add_signed(bytes),
                line.wrapping_add_signed(lines),
            );
            Some((start, line))
        });
        let nearest = entries.filter(|it| it.0 <= bytecode).max_by_key(|it| it.0);
        nearest.map(|it| it.1)
    }

    fn signed(&mut self) -> Option<i32> {
        let number = self.number()?;
        Some((number >> 1) as i32 ^ -((number & 1) as i32))
    }
}

#[cfg(test)]
mod tests {
    use super::Stream;

    #[test]
    fn numbers_are_read_with_and_without_zero_bytes() {
        for (version, bytes, number) in [
            (17, &[0][..], Some(0)),
            (17, &[191], Some(191)),
            (17, &[200, 2], Some(328)),
            (21, &[1], Some(0)),
            (21, &[192, 1], Some(191)),
            (21, &[0], None),
            (21, &[200], None),
        ] {
            assert_eq!(Stream::new(bytes, version).number(), number);
        }
    }

    #[test]
    fn a_loops_test_after_its_body_has_its_own_line() {
        // Line 10 at 0, 11 at 4, and 10 again at 9.
        let table = [0xff, 0, 20, 4 << 3 | 1, 0xff, 10, 1, 0];
        let lines = [3, 4, 9].map(|it| Stream::new(&table, 17).line_at(it));
        assert_eq!(lines, [10, 11, 10].map(Some));
    }
}
