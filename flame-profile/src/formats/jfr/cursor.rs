//! The numbers and strings of a chunk. `None` means that it is damaged.

use std::borrow::Cow;

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

pub(super) enum Text<'a> {
    Inline(Cow<'a, str>),
    /// A key of the pool of strings.
    Pooled(u64),
}

impl<'a> Cursor<'a> {
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Seven bits a byte, the lowest first. A ninth byte has eight.
    pub fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        Some(value | u64::from(self.byte()?) << 56)
    }

    /// How many items follow. Each takes a byte at least.
    pub fn count(&mut self) -> Option<usize> {
        let count = usize::try_from(self.number()?).ok()?;
        (count <= self.0.len()).then_some(count)
    }

    /// A null string is empty.
    pub fn text(&mut self) -> Option<Text<'a>> {
        Some(Text::Inline(match self.byte()? {
            0 | 1 => "".into(),
            2 => return self.number().map(Text::Pooled),
            3 => String::from_utf8_lossy(self.counted_bytes()?),
            4 => {
                let units = (0..self.count()?).map(|_| Some(self.number()? as u16));
                String::from_utf16_lossy(&units.collect::<Option<Vec<_>>>()?).into()
            }
            5 => encoding_rs::mem::decode_latin1(self.counted_bytes()?),
            _ => return None,
        }))
    }

    fn counted_bytes(&mut self) -> Option<&'a [u8]> {
        let count = self.count()?;
        self.bytes(count)
    }

    /// The type and the fields of the next event.
    pub fn event(&mut self) -> Option<(u64, Self)> {
        // The size counts itself.
        let size = usize::try_from({ *self }.number()?).ok()?;
        let mut event = Self(self.bytes(size)?);
        event.number()?;
        Some((event.number()?, event))
    }
}
