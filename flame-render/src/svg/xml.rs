//! Writing XML in which all text stays text.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use flame_profile::printable;

const CHUNK_BYTES: usize = 64 << 10;
/// Unless the XML is pretty, deeper elements share a line, so that each frame has one.
const DEEPEST_LINE: usize = 2;

pub(super) struct Xml {
    text: String,
    /// The elements that are not closed yet.
    open: Vec<&'static str>,
    is_pretty: bool,
}

impl Xml {
    pub fn new(is_pretty: bool) -> Self {
        Self {
            text: r#"<?xml version="1.0" encoding="UTF-8"?>"#.into(),
            open: Vec::new(),
            is_pretty,
        }
    }

    /// Starts a tag, which [`Self::empty`], [`Self::text`] or [`Self::children`] ends.
    pub fn tag(&mut self, name: &'static str) -> &mut Self {
        self.break_line(self.open.len());
        self.open.push(name);
        self.push(["<", name])
    }

    pub fn attribute(&mut self, name: &str, value: &str) -> &mut Self {
        self.push([" ", name, "=\""]).escape(value).push(["\""])
    }

    /// An attribute of ours, whose value cannot hold markup.
    pub fn plain(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.push([" ", name, "=\""]);
        let _ = write!(self.text, "{value}\"");
        self
    }

    /// Attributes in pixels.
    pub fn lengths<const N: usize>(&mut self, lengths: [(&str, f64); N]) -> &mut Self {
        for (name, value) in lengths {
            self.push([" ", name, "=\""]);
            push_short(&mut self.text, value, 2);
            self.text.push('"');
        }
        self
    }

    pub fn empty(&mut self) {
        self.open.pop();
        self.push(["/>"]);
    }

    pub fn text(&mut self, parts: &[&str]) {
        self.push([">"]);
        for part in parts {
            self.escape(part);
        }
        self.end_tag();
    }

    /// A style sheet or script of ours.
    pub fn code(&mut self, code: &str) {
        self.push(["><![CDATA[\n", code, "]]>"]).end_tag();
    }

    /// Elements follow, until [`Self::close`].
    pub fn children(&mut self) {
        self.push([">"]);
    }

    pub fn close(&mut self) {
        if self.is_pretty || self.open.len() <= DEEPEST_LINE {
            self.break_line(self.open.len() - 1);
        }
        self.end_tag();
    }

    /// Passes on the text so far, if there is enough of it.
    pub fn drain(&mut self, output: &mut impl Write) -> io::Result<()> {
        if self.text.len() >= CHUNK_BYTES {
            output.write_all(self.text.as_bytes())?;
            self.text.clear();
        }
        Ok(())
    }

    pub fn finish(&self, output: &mut impl Write) -> io::Result<()> {
        writeln!(output, "{}", self.text)
    }

    fn end_tag(&mut self) {
        let name = self.open.pop().expect("an element is open");
        self.push(["</", name, ">"]);
    }

    fn break_line(&mut self, depth: usize) {
        if self.is_pretty {
            self.push(["\n", &"  ".repeat(depth)]);
        } else if depth <= DEEPEST_LINE {
            self.text.push('\n');
        }
    }

    fn push<const N: usize>(&mut self, parts: [&str; N]) -> &mut Self {
        self.text.extend(parts);
        self
    }

    fn escape(&mut self, text: &str) -> &mut Self {
        let is_plain = |byte| matches!(byte, b' '..=b'~') && !b"<>&\"".contains(&byte);
        if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
            return self.push([text]);
        }
        for character in printable(text).chars() {
            match character {
                '<' => self.text.push_str("&lt;"),
                '>' => self.text.push_str("&gt;"),
                '&' => self.text.push_str("&amp;"),
                '"' => self.text.push_str("&quot;"),
                other => self.text.push(other),
            }
        }
        self
    }
}

/// Appends a value from 0 up with so many decimals, in a fraction of the time that `{:.2}` takes.
pub(super) fn push_decimals(text: &mut String, value: f64, decimals: u32) {
    let unit = 10_u64.pow(decimals);
    let scaled = (value * unit as f64 + 0.5) as u64;
    let mut digits = itoa::Buffer::new();
    text.push_str(digits.format(scaled / unit));
    text.push('.');
    // The leading 1 keeps the zeros that follow the point.
    text.push_str(&digits.format(unit + scaled % unit)[1..]);
}

/// The same without zeros at the end.
pub(super) fn push_short(text: &mut String, value: f64, decimals: u32) {
    push_decimals(text, value, decimals);
    let kept = text.trim_end_matches('0');
    text.truncate(kept.strip_suffix('.').unwrap_or(kept).len());
}
