//! Stepping through JSON that is too long or too deeply nested to deserialize as one value.

use std::fmt::Display;
use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error, IgnoredAny};
use serde_json::Value;

use crate::formats::{MAX_LINE_BYTES, ReadError, input};

/// The most lines that may come before the JSON.
const BANNER_LINES: usize = 20;

const CUT_SHORT: &str = "it ends too early";
/// Far above the digits of any number.
const MAX_SCALAR_BYTES: usize = 1024;
/// The largest weight or time: above any 64-bit counter, and low enough that sums stay finite.
const MAX_NUMBER: f64 = 1e20;

pub(super) fn starts_object(text: &str) -> bool {
    (text.trim_start().strip_prefix('{')).is_some_and(|rest| rest.trim_start().starts_with('"'))
}

/// `text` from the line in which its JSON starts.
pub(super) fn without_banner(text: &str) -> &str {
    let lines = text.split_inclusive('\n').take(BANNER_LINES);
    let banner = lines.take_while(|line| !line.trim_start().starts_with(['{', '[']));
    &text[banner.map(str::len).sum()..]
}

pub(super) fn has_key(text: &str, key: &str) -> bool {
    let quoted = format!("\"{key}\"");
    (text.split(&quoted).skip(1)).any(|rest| rest.trim_start().starts_with(':'))
}

/// A number that is safe to add up. Some writers, .NET's among them, put it in quotes.
#[derive(Clone, Copy, Default)]
pub(super) struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        match json.as_f64().or_else(|| json.as_str()?.parse().ok()) {
            Some(value) if value.abs() <= MAX_NUMBER => Ok(Self(value)),
            Some(value) => Err(D::Error::custom(format_args!("{value:e} is too large"))),
            None => Err(D::Error::custom(format_args!("{json} is no number"))),
        }
    }
}

/// A name, which is a number where a writer has only the id of a thread. A null is empty.
#[derive(Default)]
pub(super) struct Name(pub String);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Value::deserialize(deserializer)? {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        }))
    }
}

/// The caller opens the outer objects and arrays, and takes the values in them through serde.
pub(super) struct Json<'a> {
    text: Text<'a>,
    format: &'static str,
    has_just_opened: bool,
}

struct Text<'a> {
    input: Box<dyn BufRead + 'a>,
    position: u64,
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl<'a> Json<'a> {
    /// `format` is what errors call the file.
    pub fn new(bytes: &'a mut dyn Read, format: &'static str) -> Result<Self, ReadError> {
        let input = Box::new(input::text(bytes));
        let mut json = Self {
            text: Text { input, position: 0 },
            format,
            has_just_opened: false,
        };
        for _ in 0..BANNER_LINES {
            if matches!(json.peek()?, None | Some(b'{' | b'[')) {
                break;
            }
            json.text.position += json.text.input.skip_until(b'\n')? as u64;
        }
        Ok(json)
    }

    /// An error about the file as a whole.
    pub fn invalid(&self, cause: impl Display) -> ReadError {
        ReadError::Broken {
            cause: format!("not a valid {}: {cause}", self.format),
            advice: "copy or export it again",
        }
    }

    /// An error about what was read last.
    pub fn invalid_here(&self, cause: impl Display) -> ReadError {
        self.invalid(format_args!("{cause} near byte {}", self.text.position))
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>, ReadError> {
        loop {
            match self.text.input.fill_buf()?.first() {
                Some(byte) if byte.is_ascii_whitespace() => self.advance(),
                other => return Ok(other.copied()),
            }
        }
    }

    /// Enters an object or an array.
    pub fn open(&mut self, bracket: u8) -> Result<(), ReadError> {
        self.has_just_opened = true;
        self.expect(bracket)
    }

    /// The next key of the open object, or `None` on leaving it.
    pub fn next_key(&mut self) -> Result<Option<String>, ReadError> {
        if !self.continues_before(b'}')? {
            return Ok(None);
        }
        let key = self.value()?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    /// Moves to the next item of the open array, or leaves it.
    pub fn next_item(&mut self) -> Result<bool, ReadError> {
        self.continues_before(b']')
    }

    /// Reads an array, with a call of `item` for each of its values.
    pub fn for_each(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        self.open(b'[')?;
        while self.next_item()? {
            item(self)?;
        }
        Ok(())
    }

    pub fn list<T: DeserializeOwned>(&mut self) -> Result<Vec<T>, ReadError> {
        let mut items = Vec::new();
        self.for_each(|json| json.value().map(|item| items.push(item)))?;
        Ok(items)
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T, ReadError> {
        self.value_within(MAX_LINE_BYTES as u64)
    }

    pub fn skip(&mut self) -> Result<(), ReadError> {
        self.value_within::<IgnoredAny>(u64::MAX).map(drop)
    }

    /// Checks that nothing follows the outermost value.
    pub fn finish(&mut self) -> Result<(), ReadError> {
        match self.peek()? {
            None => Ok(()),
            Some(_) => Err(self.invalid_here("more text follows its end")),
        }
    }

    fn value_within<T: DeserializeOwned>(&mut self, limit: u64) -> Result<T, ReadError> {
        let first = self.peek()?;
        let mut limited = (&mut self.text).take(limit);
        let parsed = if matches!(first, Some(b'{' | b'[' | b'"')) {
            T::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited))
        } else {
            // serde would take the byte after a number to find its end.
            serde_json::from_slice(&scalar(limited.get_mut())?)
        };
        let is_too_long = limited.limit() == 0;
        parsed.map_err(|error| match error {
            _ if is_too_long => self.invalid_here(format_args!(
                "a value is over the limit of {} MiB",
                limit >> 20
            )),
            _ if error.is_io() => ReadError::Io(error.into()),
            _ if error.is_eof() && matches!(self.peek(), Ok(None)) => self.invalid(CUT_SHORT),
            _ if error.is_eof() => self.invalid_here("expected a value"),
            _ => {
                // serde counts lines from the start of the value.
                let text = error.to_string();
                let cause = text.rsplit_once(" at line ").map_or(&*text, |it| it.0);
                self.invalid_here(String::from_iter(crate::printable(cause).chars().take(200)))
            }
        })
    }

    fn continues_before(&mut self, closing: u8) -> Result<bool, ReadError> {
        let is_first = std::mem::take(&mut self.has_just_opened);
        // Writers that print piece by piece leave a comma after the last.
        if !is_first && self.peek()? != Some(closing) {
            self.expect(b',')?;
        }
        let has_ended = self.peek()? == Some(closing);
        if has_ended {
            self.advance();
        }
        Ok(!has_ended)
    }

    fn expect(&mut self, wanted: u8) -> Result<(), ReadError> {
        match self.peek()? {
            Some(byte) if byte == wanted => self.advance(),
            Some(_) => return Err(self.invalid_here(format_args!("expected `{}`", wanted as char))),
            None if self.text.position == 0 => return Err(ReadError::Empty),
            None => return Err(self.invalid(CUT_SHORT)),
        }
        Ok(())
    }

    fn advance(&mut self) {
        self.text.input.consume(1);
        self.text.position += 1;
    }
}

fn scalar(text: &mut Text) -> io::Result<Vec<u8>> {
    let mut token = Vec::new();
    loop {
        let rest = text.input.fill_buf()?;
        let length = (rest.iter().take(MAX_SCALAR_BYTES - token.len()))
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
            .count();
        if length == 0 {
            return Ok(token);
        }
        token.extend(&rest[..length]);
        text.input.consume(length);
        text.position += length as u64;
    }
}
