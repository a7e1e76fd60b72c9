//! Colours, and how they are written.

use std::fmt;
use std::str::FromStr;

/// Red, green and blue. Parsed from `#rrggbb` or `rgb(r,g,b)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(pub [u8; 3]);

/// What lies behind the frames. Parsed from `yellow`, `blue`, `green`, `grey` or a [`Color`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Background {
    /// At the picture's top.
    pub top: Color,
    /// At its bottom.
    pub bottom: Color,
}

/// Text that names no colour.
#[derive(Debug, thiserror::Error)]
#[error("expected {0}a colour such as #e600e6")]
pub struct ParseColorError(&'static str);

impl Color {
    /// Each channel moves its own part of the way, from 0 to 1.
    pub(super) fn towards(self, other: Self, amounts: [f64; 3]) -> Self {
        Self(std::array::from_fn(|channel| {
            let (from, to) = (f64::from(self.0[channel]), f64::from(other.0[channel]));
            (from + (to - from) * amounts[channel]).round() as u8
        }))
    }

    pub(super) fn is_dark(self) -> bool {
        let [red, green, blue] = self.0.map(f64::from);
        0.3 * red + 0.59 * green + 0.11 * blue < 128.0
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(digits) = text.strip_prefix('#') {
            let is_hex = digits.len() == 6 && digits.bytes().all(|it| it.is_ascii_hexdigit());
            let number = u32::from_str_radix(digits, 16).ok().filter(|_| is_hex)?;
            let [_, channels @ ..] = number.to_be_bytes();
            return Some(Self(channels));
        }
        let numbers = text.strip_prefix("rgb(")?.strip_suffix(')')?.split(',');
        let channels: Option<Vec<u8>> = numbers.map(|it| it.trim().parse().ok()).collect();
        Some(Self(channels?.try_into().ok()?))
    }
}

impl fmt::Display for Color {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        let number = u32::from_be_bytes([0, red, green, blue]);
        write!(formatter, "#{number:06x}")
    }
}

impl FromStr for Color {
    type Err = ParseColorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or(ParseColorError(""))
    }
}

impl FromStr for Background {
    type Err = ParseColorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let [top, bottom] = match text {
            "yellow" => [[0xee; 3], [0xee, 0xee, 0xb0]].map(Color),
            "blue" => [[0xee; 3], [0xe0, 0xe0, 0xff]].map(Color),
            "green" => [[0xee, 0xf2, 0xee], [0xe0, 0xff, 0xe0]].map(Color),
            "grey" | "gray" => [[0xf8; 3], [0xe8; 3]].map(Color),
            _ => [Color::parse(text).ok_or(ParseColorError("yellow, blue, green, grey or "))?; 2],
        };
        Ok(Self { top, bottom })
    }
}
