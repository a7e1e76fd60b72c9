//! The only ways in which values get into a statement. None of them can end a literal.

use std::{fmt, fmt::Write, str::FromStr};

/// Of a database or a cluster.
#[derive(Clone, Debug)]
pub struct Name(String);

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |it: u8| it.is_ascii_alphanumeric() || matches!(it, b'_' | b'-');
        ((1..=100).contains(&text.len()) && text.bytes().all(is_plain))
            .then(|| Self(text.into()))
            .ok_or("write up to 100 ASCII letters, digits, _ and -")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        output.write_str(&self.0)
    }
}

/// A string with any bytes.
pub fn text(bytes: impl AsRef<[u8]>) -> String {
    let mut literal = String::from("unhex('");
    for byte in bytes.as_ref() {
        // Writing to a string cannot fail.
        let _ = write!(literal, "{byte:02x}");
    }
    literal + "')"
}

/// A set for `IN`. The server parses one long literal far quicker than many short ones. ClickHouse 18
/// wants the numbers as wide as the column's.
pub fn set<Number: Into<u64>>(numbers: impl IntoIterator<Item = Number>) -> String {
    let width = size_of::<Number>();
    let bytes_of = |number: Number| number.into().to_le_bytes().into_iter().take(width);
    let bytes = Vec::from_iter(numbers.into_iter().flat_map(bytes_of));
    let (packed, bits, count) = (text(&bytes), 8 * width, bytes.len() / width);
    format!(
        "(SELECT reinterpretAsUInt{bits}(substring({packed}, number * {width} + 1, {width})) \
         FROM numbers({count}))"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_quote_gets_into_a_statement() {
        assert_eq!(text("'\\\n"), "unhex('275c0a')");
        for name in ["", "a`b", "a'b", "a.b", "a b", "é"] {
            assert!(name.parse::<Name>().is_err(), "{name}");
        }
    }
}
