//! A regex, or a name as it was pasted. The viewer's `pattern.js` reads a search by the same rules.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use crate::{Frame, INLINED_SUFFIX, Profile, View};

/// Names that as a regex would match nearly all others: `[libc.so.6+0x1a0]`, `[unknown]`, `operator|`.
static ONLY_A_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^\[[a-zA-Z0-9_ .+:/<>@-]*([a-zA-Z]{3}|\+0x)[a-zA-Z0-9_ .+:/<>@-]*\](_\[[kji]\])?$|operator\|\|?$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Matches what its text matches as a regex, and every name that holds that text.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    regex: Option<Regex>,
}

impl FromStr for Pattern {
    type Err = regex::Error;

    /// Fails for a text that can be neither a regex nor a whole name.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_paired =
            |[open, close]: [char; 2]| text.matches(open).count() == text.matches(close).count();
        let regex = match Regex::new(text) {
            Err(error) if !(is_paired(['(', ')']) && is_paired(['[', ']'])) => return Err(error),
            // Such as a look-ahead, which this syntax lacks.
            Err(error)
                if text.contains("(?") || text.contains('\\') || text.starts_with(['*', '^']) =>
            {
                return Err(error);
            }
            regex => regex.ok().filter(|_| !ONLY_A_NAME.is_match(text)),
        };
        let text = text.into();
        Ok(Self { text, regex })
    }
}

impl Pattern {
    /// As it was typed.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it matches any part of `name`.
    pub fn is_match(&self, name: &str) -> bool {
        name.contains(&self.text) || self.regex.as_ref().is_some_and(|it| it.is_match(name))
    }

    /// Whether it matches the function's name, with or without its suffix.
    pub fn matches_frame(&self, profile: &Profile, frame: &Frame) -> bool {
        self.is_match(profile.name(frame.function)) || {
            let shown = View::default().frame_text(profile, frame);
            self.is_match(&shown)
                || shown
                    .strip_suffix(INLINED_SUFFIX)
                    .is_some_and(|it| self.is_match(it))
        }
    }
}
