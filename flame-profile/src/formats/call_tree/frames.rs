//! Frames from the names in reports.

use std::borrow::Cow;

use crate::formats::{ReadError, ReadOptions, symbol};
use crate::{Frame, FrameId, FrameKind, Profile, StackId};

pub const UNKNOWN: &str = "[unknown]";

/// A function of which only the name is known.
pub fn function(profile: &mut Profile, name: &str) -> FrameId {
    located(profile, name, "", "")
}

/// A frame that is not code, such as a thread.
pub fn marker(profile: &mut Profile, name: &str) -> FrameId {
    let name = profile.intern_name(name);
    profile.intern_frame(Frame::new(name, FrameKind::Marker))
}

/// A function in `module`, at `source`, which is `file` or `file:line`. Both may be empty.
pub fn located(profile: &mut Profile, name: &str, module: &str, source: &str) -> FrameId {
    let name = profile.intern_name(if name.is_empty() { UNKNOWN } else { name });
    let (file, line) = split_line_number(source).unwrap_or((source, 0));
    let frame = Frame {
        module: profile.intern_name(module),
        file: profile.intern_name(file),
        line,
        ..Frame::new(name, FrameKind::Native)
    };
    profile.intern_frame(frame)
}

/// A JavaScript function that starts at `line`, or 0, of the script at `url`.
pub fn script(profile: &mut Profile, name: &str, url: &str, line: u32) -> FrameId {
    let name = match name {
        // The line is all that tells one callback of a file from another.
        "" if line > 0 => profile.intern_name(&format!("(anonymous:{line})")),
        "" => profile.intern_name("(anonymous)"),
        name => profile.intern_name(name),
    };
    let (folder, file) = split_url(url);
    let frame = Frame {
        module: profile.intern_name(folder),
        file: profile.intern_name(file),
        line,
        ..Frame::new(name, FrameKind::Interpreted)
    };
    profile.intern_frame(frame)
}

/// A script's folder, and the last part of its address, which is the same in every checkout.
fn split_url(url: &str) -> (&str, &str) {
    match url.split_once(':') {
        Some(("node", _)) => ("", url),
        Some(("data", _)) => ("", "data:"),
        _ => {
            let path = url.split(['?', '#']).next().unwrap_or(url);
            let path = path.trim_end_matches(['/', '\\']);
            path.split_at(path.rfind(['/', '\\']).map_or(0, |at| at + 1))
        }
    }
}

/// The parts of `file:line`.
pub fn split_line_number(source: &str) -> Option<(&str, u32)> {
    let (file, line) = source.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}

/// ``module`function``, or the function alone if the module is unknown or unwanted.
pub fn qualified<'a>(module: &str, name: &'a str, options: &ReadOptions) -> Cow<'a, str> {
    if module.is_empty() || options.without_modules {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(format!("{module}`{name}"))
    }
}

/// `name` without its argument list, and without the hash and escapes of Rust.
pub fn bare_name(name: &str) -> String {
    let name = symbol::without_rust_escapes(name);
    match symbol::without_arguments(&name) {
        "" => name.into_owned(),
        bare => bare.to_owned(),
    }
}

/// Frames as a backtrace lists them, innermost first.
#[derive(Default)]
pub struct Backtrace(Vec<FrameId>);

impl Backtrace {
    /// Adds the next caller, which was read on line `line`.
    pub fn push(&mut self, line: u64, frame: FrameId) -> Result<(), ReadError> {
        self.0.push(frame);
        ReadError::check_depth(self.0.len(), line)
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// Moves the frames onto `root`.
    pub fn take(&mut self, profile: &mut Profile, root: StackId) -> StackId {
        let frames = self.0.drain(..).rev();
        frames.fold(root, |callers, frame| profile.push(callers, frame))
    }
}
