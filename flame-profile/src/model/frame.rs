//! One level of a call stack.

use super::NameId;

/// The name of the [`FrameKind::Marker`] that starts a stack whose walk missed the root.
pub const TRUNCATED: &str = "[truncated]";

/// The name of the [`FrameKind::Marker`] that stands for callers which a report, or a roll-up
/// of store format 1, left out.
pub const SHORTENED: &str = "[shortened]";

/// Those roll-ups left out only the calls that have less than this share of all weight.
pub const RARE_CALL: f64 = 1.0 / 512.0;

/// A [`Frame::build`] of this length is a digest of ours. No linker writes such a build id.
pub const BUILD_DIGEST_BYTES: usize = 12;

/// What sort of code a frame ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameKind {
    /// Machine code from a file, or a source that does not say.
    Native,
    /// The kernel, its modules and BPF programs.
    Kernel,
    /// Machine code made at run time.
    Jit,
    /// A function that an interpreter ran.
    Interpreted,
    /// Not code: a process or thread at the root, or [`TRUNCATED`].
    Marker,
}

/// One level of a call stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The demangled name, without a suffix such as `_[k]`.
    pub function: NameId,
    /// The file name of the executable or library.
    pub module: NameId,
    /// The module's build: its build id in hex, or a digest that stands for one.
    pub build: NameId,
    /// For a function without a name, a hash of its code that a rebuild keeps. Otherwise 0.
    pub fingerprint: u32,
    /// The source file.
    pub file: NameId,
    /// What precedes `file` in its path and is not shown, with the last slash.
    pub folder: NameId,
    /// The source line, or 0.
    pub line: u32,
    /// The line at which the function is defined, or 0.
    pub start_line: u32,
    /// Bytes from the start of the function.
    pub offset: Option<u32>,
    /// What sort of code this is.
    pub kind: FrameKind,
    /// Whether the compiler inlined this function into its caller.
    pub inlined: bool,
}

impl Frame {
    /// A frame of which only the name is known.
    pub fn new(function: NameId, kind: FrameKind) -> Self {
        Self {
            function,
            module: NameId::EMPTY,
            build: NameId::EMPTY,
            fingerprint: 0,
            file: NameId::EMPTY,
            folder: NameId::EMPTY,
            line: 0,
            start_line: 0,
            offset: None,
            kind,
            inlined: false,
        }
    }

    /// Whether it shares its place in the machine code with `caller`.
    pub fn is_inlined_into(&self, caller: &Self) -> bool {
        self.inlined && caller.module == self.module && caller.kind != FrameKind::Marker
    }
}
