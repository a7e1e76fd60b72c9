//! How a profile is shown: which column, and what a frame is called.

use std::borrow::Cow;
use std::fmt::Write;

use crate::{Frame, FrameKind, Profile};

/// Ends the name of a frame in the kernel.
pub const KERNEL_SUFFIX: &str = "_[k]";
/// Ends the name of code that was made at run time.
pub const JIT_SUFFIX: &str = "_[j]";
/// Ends the name of an inlined function.
pub const INLINED_SUFFIX: &str = "_[i]";

/// The column and the detail with which a profile is shown. Frames that read alike are merged.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// A position in [`Profile::metrics`]. Functions that take a view panic if there is none such.
    pub metric: usize,
    /// Adds ` (file:line)` to frames.
    pub lines: bool,
    /// Adds ` (file)` to frames.
    pub files: bool,
    /// Adds `+0x…` to frames.
    pub offsets: bool,
    /// Leaves out `_[k]` and `_[j]`.
    pub unmarked: bool,
}

impl View {
    /// What `frame` is called.
    pub fn frame_text(&self, profile: &Profile, frame: &Frame) -> String {
        let (name, telling_path) = match profile.name_by_place(frame) {
            Some((name, file, _)) if self.lines && frame.line != 0 => (name, Some(file)),
            Some((name, _, place)) => (name, Some(place)),
            None => profile.bare_name(frame),
        };
        let mut text = printable(name).into_owned();
        if let Some(offset) = frame.offset.filter(|_| self.offsets) {
            let _ = write!(text, "+{offset:#x}");
        }
        let file = telling_path.unwrap_or(profile.name(frame.file));
        // Scripts reuse names such as `run` and `<module>`, so the file is part of the name.
        let wants_file = self.lines || self.files || frame.kind == FrameKind::Interpreted;
        if (wants_file || telling_path.is_some()) && !file.is_empty() {
            let _ = match frame.line {
                line @ 1.. if self.lines => write!(text, " ({}:{line})", printable(file)),
                _ => write!(text, " ({})", printable(file)),
            };
        }
        text.push_str(match frame.kind {
            _ if frame.inlined => INLINED_SUFFIX,
            _ if self.unmarked => "",
            FrameKind::Kernel => KERNEL_SUFFIX,
            FrameKind::Jit => JIT_SUFFIX,
            _ => "",
        });
        text
    }
}

/// `text` with escapes such as `\n` and `\u{1b}` for the characters that would steer a terminal,
/// reorder a line or break XML. Every name that this crate puts out has passed through it.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}
