//! What scopes are called, from the macro's argument to the frame in a file.

use std::borrow::Cow;
use std::fmt::Arguments;

#[doc(hidden)]
#[derive(Debug)]
pub struct Name<'a> {
    pub text: Cow<'a, str>,
    /// Whether the text can be recognised by its address.
    pub is_static: bool,
}

#[doc(hidden)]
impl<'a> Name<'a> {
    /// `item` is the path of a function `here`, declared inside the function that is meant.
    #[inline]
    pub fn of_function_around(item: &'static str) -> Self {
        Self::fixed(item.strip_suffix("::here").unwrap_or(item))
    }

    #[inline]
    pub fn formatted(arguments: Arguments<'_>) -> Self {
        match arguments.as_str() {
            Some(text) => Self::fixed(text),
            None => Self {
                text: Cow::Owned(std::fmt::format(arguments)),
                is_static: false,
            },
        }
    }

    #[inline]
    pub fn borrowed(text: &'a str) -> Self {
        Self {
            text: Cow::Borrowed(text),
            is_static: false,
        }
    }

    #[inline]
    fn fixed(text: &'static str) -> Self {
        Self {
            text: Cow::Borrowed(text),
            is_static: true,
        }
    }
}

/// `name` as text that every reader of folded stacks takes for exactly one frame.
pub(crate) fn as_frame(name: &str) -> String {
    let mut frame = String::with_capacity(name.len());
    for character in name.trim().chars() {
        match character {
            ';' => frame.push(':'),
            '\u{2028}' | '\u{2029}' => frame.extend(character.escape_default()),
            _ if character.is_control() => frame.extend(character.escape_default()),
            _ => frame.push(character),
        }
    }
    if frame.is_empty() {
        frame.push_str("[unnamed]");
    }
    frame
}

/// The name of this thread's root frame.
pub(crate) fn of_thread() -> String {
    let thread = std::thread::current();
    match thread.name().map(str::trim) {
        // At the start of a line, `#` would begin a comment.
        Some(name) if name.starts_with('#') => format!("thread {name}"),
        Some(name) => name.into(),
        None => {
            let id = format!("{:?}", thread.id());
            format!(
                "thread-{}",
                id.trim_matches(|it: char| !it.is_ascii_digit())
            )
        }
    }
}
