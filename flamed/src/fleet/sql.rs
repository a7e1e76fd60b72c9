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

/// A set for `IN`, of numbers or tuples of them. The server parses one long literal far quicker
/// than many short ones.
pub fn set<const WIDTH: usize>(items: impl IntoIterator<Item = [u64; WIDTH]>) -> String {
    let bytes = Vec::from_iter(items.into_iter().flatten().flat_map(u64::to_le_bytes));
    let (step, count) = (8 * WIDTH, bytes.len() / (8 * WIDTH));
    let columns = (0..WIDTH).map(|column| {
        let packed = match column {
            0 => format!("{} AS packed", text(&bytes)),
            _ => "packed".into(),
        };
        let start = 8 * column + 1;
        format!("reinterpretAsUInt64(substring({packed}, number * {step} + {start}, 8))")
    });
    let columns = Vec::from_iter(columns).join(", ");
    format!("(SELECT {columns} FROM numbers({count}))")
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
