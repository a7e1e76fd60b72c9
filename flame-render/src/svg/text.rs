//! Fitting text into frames. `script/labels.js` does the same after a zoom.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

const FEWEST_COLUMNS: usize = 3;
/// After a dot, these are no methods, but a compiler's clones and the endings of files.
const ENDINGS: [&str; 11] = [
    "isra",
    "part",
    "cold",
    "constprop",
    "lto",
    "llvm",
    "so",
    "dll",
    "js",
    "py",
    "rb",
];

/// A name without the `_[k]`, `_[j]`, `_[i]` or `_[w]` that tells what kind of code it is.
pub(super) fn without_suffix(name: &str) -> &str {
    match name.as_bytes() {
        [start @ .., b'_', b'[', b'k' | b'j' | b'i' | b'w', b']'] => &name[..start.len()],
        _ => name,
    }
}

/// As much of `text` as fits in `columns`, with an ellipsis where it is cut.
pub(super) fn fit(text: &str, columns: usize) -> Cow<'_, str> {
    match cut(text, columns) {
        None => Cow::Borrowed(text),
        Some(_) if columns < FEWEST_COLUMNS => Cow::Borrowed(""),
        Some(end) => Cow::Owned(format!("{}…", &text[..end])),
    }
}

/// Like [`fit`], but gives up a name's leading packages first, as its end says the most.
pub(super) fn fit_name(name: &str, columns: usize) -> Cow<'_, str> {
    if columns < FEWEST_COLUMNS || cut(name, columns).is_none() {
        return fit(name, columns);
    }
    let mut rest = name;
    for start in package_ends(name) {
        rest = &name[start..];
        if cut(rest, columns - 1).is_none() {
            return Cow::Owned(format!("…{rest}"));
        }
    }
    fit(rest, columns)
}

/// Where `text` must end to leave room for an ellipsis, unless all of it fits.
fn cut(text: &str, columns: usize) -> Option<usize> {
    let (mut used, mut end) = (0, 0);
    for (position, character) in text.char_indices() {
        if used < columns {
            end = position;
        }
        used += character.width().unwrap_or(1);
        if used > columns {
            return Some(end);
        }
    }
    None
}

/// The positions of the words that follow a `/`, `::`, `.` or backtick, outside type arguments and before any
/// argument list or file.
fn package_ends(name: &str) -> Vec<usize> {
    let (mut ends, mut nesting) = (Vec::new(), 0_usize);
    for (position, character) in name.char_indices() {
        let (before, rest) = name.split_at(position);
        let word = || {
            rest.split(|it: char| !it.is_ascii_alphabetic())
                .next()
                .unwrap_or(rest)
        };
        match character {
            '<' => nesting += 1,
            '>' => nesting = nesting.saturating_sub(1),
            _ if nesting > 0 => {}
            '(' | '[' | '{' | ' ' => break,
            ':' | '.' | '0'..='9' => {}
            _ if before.ends_with(['/', '`']) || before.ends_with("::") => ends.push(position),
            _ if before.ends_with('.') && !ENDINGS.contains(&word()) => ends.push(position),
            _ => {}
        }
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::{fit, fit_name};

    #[test]
    fn a_long_name_loses_its_packages_first() {
        assert_eq!(fit_name("app::json::parse", 16), "app::json::parse");
        assert_eq!(fit_name("app::json::parse", 12), "…json::parse");
        assert_eq!(fit_name("org/app/Parser.parse", 8), "…parse");
        assert_eq!(fit_name("libz.so.1`inflate_fast", 8), "inflate…");
        assert_eq!(fit_name("tcp_write.isra.0", 8), "tcp_wri…");
        assert_eq!(fit_name("sort<std::string>", 8), "sort<st…");
        assert_eq!(fit_name("<a::Vec<T> as b::Drop>::drop", 8), "…drop");
        assert_eq!(fit_name("app::run::{closure#0}", 12), "run::{closu…");
    }

    #[test]
    fn text_is_cut_by_columns_on_character_boundaries() {
        assert_eq!(fit("parse", 5), "parse");
        assert_eq!(fit("parser", 5), "pars…");
        assert_eq!(fit("解析処理", 6), "解析…");
        assert_eq!(fit("cafe\u{301}teria", 5), "cafe\u{301}…");
        assert_eq!(fit("parser", 2), "");
    }
}
