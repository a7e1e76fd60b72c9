//! Taking little-endian fields off the front of a record.

/// The bytes that are left. Each method gives `None` past their end.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

#[expect(missing_docs, reason = "most are named after what they take")]
impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn words(&mut self, count: u64) -> Option<&'a [[u8; 8]]> {
        Some(self.bytes(count.checked_mul(8)?)?.as_chunks().0)
    }

    /// A length, and as many bytes of text and padding.
    pub fn sized_text(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(Self(self.bytes(length.into())?).text())
    }

    /// All up to the next NUL.
    pub fn c_string(self) -> &'a [u8] {
        &self.0[..memchr::memchr(0, self.0).unwrap_or(self.0.len())]
    }

    pub fn text(self) -> String {
        String::from_utf8_lossy(self.c_string()).into()
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N as u64)?.try_into().ok()
    }
}
