//! What each runtime does in user space.

use std::sync::Arc;

use flame_unwind::Elf;

use crate::walker::{Frame, Layout};

/// What a file has of a runtime.
#[derive(Clone, Debug)]
pub enum Finding {
    /// The runtime itself.
    Runtime(Layout),
    /// Further offsets, which are zero in the runtime's own layout.
    Module(Layout),
    /// A version that we cannot read, with a sentence about that and what is needed.
    Unreadable(String),
}

/// A function of a runtime's program.
#[derive(Debug, PartialEq, Eq)]
pub struct Function {
    /// What its frames are called.
    pub name: Arc<str>,
    /// The path of its source.
    pub file: Arc<str>,
    /// For each stretch of its code, the position after it and its line, or 0.
    pub lines: Box<[(u32, u32)]>,
    /// Whether the runtime's own tracebacks leave it out.
    pub is_hidden: bool,
}

impl Function {
    /// 0 if it is not known.
    pub fn line_at(&self, position: u32) -> u32 {
        let stretch = self.lines.partition_point(|(end, _)| *end <= position);
        self.lines.get(stretch).map_or(0, |(_, line)| *line)
    }
}

/// Knows one runtime's files, and what its walker sends.
pub trait Reader {
    /// The name of a frame whose function could not be read.
    fn unnamed(&self) -> &'static str;

    /// The registry fills in [`Layout::runtime`].
    fn detect(&self, elf: &Elf<'_>) -> Option<Finding>;

    /// From a copy of a [`Description`](crate::Description). A part that could not be read is empty.
    fn function(&self, parts: [&[u8]; 3], facts: [u32; 4]) -> Option<Function>;

    /// Puts frames in the order of calls, innermost first.
    fn arrange(&self, frames: &mut [Frame]);
}
