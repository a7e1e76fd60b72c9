//! What one line is, judged by itself.

use memchr::memmem;

use super::ADDRESS_WIDTH;
use super::header::{Certainty, Header};
use super::words::{self, Word, are_digits, decimal};

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const SIDE_BAND: &[u8] = b"PERF_RECORD_";
const LOST: &[u8] = b"PERF_RECORD_LOST";
/// How the fields start that perf prints after a sample's frames.
const LATER_FIELDS: &[&[u8]] = &[b" ABI:", b" ilen:", b" insn:", b" IPC:", b" 0x"];
/// The kernel keeps 15 bytes. Other programs that write this format keep more.
const MAX_BARE_COMM_BYTES: usize = 32;

pub(super) enum Line<'a> {
    Blank,
    /// A comment, or something that perf prints and a profile has no use for.
    Aside,
    /// The kernel dropped so many records here.
    Lost(u64),
    Header(Header<'a>),
    Frame(Code<'a>),
    /// A frame that is a whole sample if there are no headers.
    Lone(Code<'a>),
    /// The file and line of the frame before.
    Source(&'a [u8], u32),
    Malformed,
}

/// `address symbol+offset (module)`, of which only the address is sure to be there.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub address: &'a [u8],
    /// Of the address with the blanks before it.
    pub width: usize,
    /// What follows the address.
    pub text: &'a [u8],
}

impl<'a> Code<'a> {
    pub fn new(address: Word<'a>, rest: &'a [u8]) -> Option<Self> {
        address.is_hex().then(|| Self {
            address: address.text,
            width: address.width,
            text: trimmed(rest.get(1..).unwrap_or_default()),
        })
    }

    /// The same as [`Line::of`] finds, faster, for the shape that nearly all lines have.
    #[inline]
    pub fn of_plain_frame(line: &'a [u8]) -> Option<Self> {
        let ([b'\t', address @ .., b' '], text) =
            line.split_first_chunk::<{ ADDRESS_WIDTH + 2 }>()?
        else {
            return None;
        };
        // Without branches, so that all bytes are tested at once.
        let (mut is_valid, mut blanks) = (true, 0_u8);
        for byte in address {
            let is_digit = (byte.wrapping_sub(b'0') < 10) | (byte.wrapping_sub(b'a') < 6);
            is_valid &= is_digit | (*byte == b' ');
            blanks += u8::from(*byte == b' ');
        }
        let digits = &address[usize::from(blanks)..];
        (is_valid && digits.first().is_some_and(|&it| it != b' ')).then(|| Self {
            address: digits,
            width: ADDRESS_WIDTH + 1,
            text: trimmed(text),
        })
    }

    /// The frame in a header's details.
    pub fn in_header(details: &'a [u8]) -> Option<Self> {
        let (first, rest) = words::first(details);
        let mut found =
            Self::new(first, rest).filter(|code| first.is_address() || code.text.ends_with(b")"));
        // The address of the data may come before that of the code, and its physical one after.
        for (word, rest) in words::all(rest).filter(|(word, _)| word.is_address()) {
            let code = Self::new(word, rest)?;
            let is_name = !code.text.contains(&b' ') && !words::first(rest).0.is_hex();
            let is_named = code.is_telling() || (is_name && !code.text.is_empty());
            if is_named
                || (found.is_none() && code.text.is_empty() && word.text.len() < word.width - 1)
            {
                found = Some(code);
            }
        }
        found.map(Self::without_later_fields)
    }

    /// Whether no other kind of text would look so.
    pub fn is_telling(&self) -> bool {
        let is_padded = self.width > ADDRESS_WIDTH;
        let has = |part: &[u8]| memmem::find(self.text, part).is_some();
        let is_mere_count = are_digits(self.address) && self.address.len() < 12;
        let ends_in_number = are_digits(words::last(self.text).1.text);
        has(b"+0x") || has(b"(/") || has(b"([") || (is_padded && !is_mere_count && !ends_in_number)
    }

    /// Cuts off the registers, branches and instructions that may follow on a header's line.
    fn without_later_fields(mut self) -> Self {
        if self.text.ends_with(b")") && !self.text.contains(&b'\t') {
            return self;
        }
        let starts = LATER_FIELDS
            .iter()
            .filter_map(|it| memmem::find(self.text, it));
        let module = [b" (/", b" (["]
            .iter()
            .find_map(|it| memmem::find(self.text, *it));
        let module_end =
            module.and_then(|at| Some(at + memmem::find(&self.text[at..], b") ")? + 1));
        if let Some(end) = starts.min().or(module_end) {
            self.text = self.text[..end].trim_ascii_end();
        }
        self
    }
}

impl<'a> Line<'a> {
    pub fn of(line: &'a [u8]) -> Self {
        // Files joined with `cat` have byte-order marks in their middle.
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        let (first, rest) = words::first(line);
        if first.text.is_empty() {
            return Self::Blank;
        }
        if line.starts_with(b"|") && is_source_code(line) {
            return Self::Aside;
        }
        let code = Code::new(first, rest);
        match code {
            Some(code) if line[0] == b'\t' || code.width > ADDRESS_WIDTH + 1 => {
                return Self::Frame(code);
            }
            Some(code) if first.is_address() => return Self::Lone(code.without_later_fields()),
            // The physical address of the data, after the frames.
            Some(code) if code.width == line.len() && code.width == ADDRESS_WIDTH => {
                return Self::Aside;
            }
            _ => {}
        }
        let header = Header::parse(line);
        if let Some(record) = side_band(line, &header) {
            return record;
        }
        if header.certainty == Certainty::Timed {
            Self::Header(header)
        } else if line.starts_with(b"#") || is_later_field(line) {
            Self::Aside
        } else if header.certainty == Certainty::Named {
            Self::Header(header)
        } else if let Some(source) = source(line) {
            source
        } else if let Some(code) = code.filter(|code| is_unpadded_frame(code, &header)) {
            Self::Frame(code)
        } else if line[0] != b'\t' && header.comm.len() <= MAX_BARE_COMM_BYTES {
            Self::Header(header)
        } else {
            Self::Malformed
        }
    }
}

/// Keeps the space that tells an empty symbol from a layout without symbols.
#[inline]
fn trimmed(text: &[u8]) -> &[u8] {
    match text {
        [b' ', b'(', ..] => text.trim_ascii_end(),
        _ => text.trim_ascii(),
    }
}

/// A record that is no sample, as `--show-task-events` and the like print.
fn side_band<'a>(line: &'a [u8], header: &Header<'a>) -> Option<Line<'a>> {
    let mut places = [header.event, header.details.trim_ascii_start(), line].into_iter();
    let record = places.find(|text| text.starts_with(SIDE_BAND))?;
    let lost = decimal(words::last(line).1.text).filter(|_| record.starts_with(LOST));
    Some(lost.map_or(Line::Aside, Line::Lost))
}

/// `|12       code`, from `-F +srccode`.
fn is_source_code(line: &[u8]) -> bool {
    are_digits(words::first(&line[1..]).0.text)
}

fn is_later_field(line: &[u8]) -> bool {
    let line = line.strip_prefix(b"\t").unwrap_or(line);
    let (word, _) = words::first(line);
    let is_branch = [b"/P/", b"/M/", b"/-/"]
        .iter()
        .any(|it| memmem::find(word.text, *it).is_some());
    is_branch || LATER_FIELDS.iter().any(|start| line.starts_with(start))
}

/// `  file:line`, or `  module[address]` where perf found none.
fn source(line: &[u8]) -> Option<Line<'_>> {
    let mut text = line.strip_prefix(b"  ")?.trim_ascii_end();
    if text.starts_with(b" ") {
        return None;
    }
    while text.ends_with(b")") {
        text = &text[..memmem::rfind(text, b" (")?];
    }
    if text.ends_with(b"]")
        || memmem::find(text, b"+").is_some_and(|at| are_digits(&text[at + 1..]))
    {
        return Some(Line::Aside);
    }
    let colon = memchr::memrchr(b':', text)?;
    match (&text[..colon], &text[colon + 1..]) {
        (b"??" | b"", _) | (_, b"?") => Some(Line::Aside),
        (file, number) => Some(Line::Source(file, decimal(number)?.try_into().ok()?)),
    }
}

/// Old versions of perf, and editors, leave a frame without its tab. `dd 41` is still a header.
fn is_unpadded_frame(code: &Code, header: &Header) -> bool {
    let is_indented = code.width > code.address.len();
    let has_module = code.text.ends_with(b")");
    let has_fields = header.comm == code.address || header.comm.is_empty();
    let is_header = has_fields && (code.width < ADDRESS_WIDTH || !code.text.is_empty());
    let is_flat_sample = Code::in_header(header.details).is_some();
    !is_header && !is_flat_sample && (is_indented || has_module || code.width == ADDRESS_WIDTH)
}
