//! The words of a line. perf pads its fields, so their widths help to tell them apart.

use super::ADDRESS_WIDTH;

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a [u8],
    /// With the blanks before it.
    pub width: usize,
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// The first word, which is empty if there is none, and what follows it.
pub(super) fn first(text: &[u8]) -> (Word<'_>, &[u8]) {
    let start = text.iter().take_while(|it| is_blank(it)).count();
    let width = start + text[start..].iter().take_while(|it| !is_blank(it)).count();
    let word = Word {
        text: &text[start..width],
        width,
    };
    (word, &text[width..])
}

/// What precedes the last word, and that word, which is empty if there is none.
pub(super) fn last(text: &[u8]) -> (&[u8], Word<'_>) {
    let text = text.trim_ascii_end();
    let start = text.iter().rposition(is_blank).map_or(0, |at| at + 1);
    let before = text[..start].trim_ascii_end();
    let word = Word {
        text: &text[start..],
        width: text.len() - before.len(),
    };
    (before, word)
}

/// Each word with what follows it.
pub(super) fn all(text: &[u8]) -> impl Iterator<Item = (Word<'_>, &[u8])> {
    std::iter::successors(Some(first(text)), |(_, rest)| Some(first(rest)))
        .take_while(|(word, _)| !word.text.is_empty())
}

pub(super) fn are_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

pub(super) fn decimal(text: &[u8]) -> Option<u64> {
    let mut digits = text.iter().map(|&byte| char::from(byte).to_digit(10));
    let first = digits.next()??;
    digits.try_fold(u64::from(first), |sum, digit| {
        sum.checked_mul(10)?.checked_add(digit?.into())
    })
}

impl Word<'_> {
    pub fn is_hex(self) -> bool {
        (1..=ADDRESS_WIDTH).contains(&self.text.len())
            && self.text.iter().all(u8::is_ascii_hexdigit)
    }

    /// Whether it is a hexadecimal number that is padded as perf pads an address within a line.
    pub fn is_address(self) -> bool {
        self.width > ADDRESS_WIDTH && self.is_hex()
    }
}
