//! Fitting and escaping text.

use std::borrow::Cow;
use std::fmt::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::printable;

/// The advance of a monospace character, as a fraction of the font size.
pub(super) const ADVANCE: f64 = 0.605;
const FEWEST_COLUMNS: usize = 3;

/// As much of `text` as fits in `columns`, with an ellipsis where it is cut.
pub(super) fn fit(text: &str, columns: usize) -> Cow<'_, str> {
    let (mut used, mut cut) = (0, 0);
    for (position, character) in text.char_indices() {
        if used < columns {
            cut = position;
        }
        used += character.width().unwrap_or(1);
        if used > columns {
            return match columns {
                ..FEWEST_COLUMNS => Cow::Borrowed(""),
                _ => Cow::Owned(format!("{}…", &text[..cut])),
            };
        }
    }
    Cow::Borrowed(text)
}

/// Like [`fit`], but gives up a name's leading packages first, as its end says the most.
pub(super) fn fit_name(name: &str, columns: usize) -> Cow<'_, str> {
    if name.width() <= columns || columns < FEWEST_COLUMNS {
        return fit(name, columns);
    }
    let path = name.split(['<', '(', '[', '{', ' ']).next().unwrap_or(name);
    let mut rest = name;
    for (position, character) in path.char_indices() {
        if character == '/' || path[..position].ends_with(':') && character == ':' {
            rest = &name[position + 1..];
            if rest.width() < columns {
                return Cow::Owned(format!("…{rest}"));
            }
        }
    }
    fit(rest, columns)
}

/// Text that is safe inside an XML element or a quoted attribute.
pub(super) struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0)
            .chars()
            .try_for_each(|character| match character {
                '<' => formatter.write_str("&lt;"),
                '>' => formatter.write_str("&gt;"),
                '&' => formatter.write_str("&amp;"),
                '"' => formatter.write_str("&quot;"),
                other => formatter.write_char(other),
            })
    }
}

#[cfg(test)]
mod tests {
    use super::{fit, fit_name};

    #[test]
    fn a_long_name_loses_its_packages_first() {
        assert_eq!(fit_name("app::json::parse", 16), "app::json::parse");
        assert_eq!(fit_name("app::json::parse", 12), "…json::parse");
        assert_eq!(fit_name("org/app/Parser.parse", 8), "Parser.…");
        assert_eq!(fit_name("sort<std::string>", 8), "sort<st…");
    }

    #[test]
    fn text_is_cut_by_columns_on_character_boundaries() {
        assert_eq!(fit("parse", 5), "parse");
        assert_eq!(fit("parser", 5), "pars…");
        assert_eq!(fit("解析処理", 6), "解析…");
        assert_eq!(fit("parser", 2), "");
    }
}
