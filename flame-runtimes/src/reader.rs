//! What each runtime does in user space.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flame_unwind::Elf;
use serde::{Deserialize, Serialize};

use crate::layout::{Frame, Layout, Runtime};
use crate::process::{LiveMemory, Process};

/// What a file has of a runtime.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Finding {
    /// The runtime itself.
    Runtime(Layout),
    /// A runtime that describes itself only once it runs, with what [`Reader::learn`] needs.
    Running(Layout),
    /// Further offsets, which are zero in the runtime's own layout.
    Module(Layout),
    /// A version that we cannot read, with a sentence about that and what is needed.
    Unreadable(String),
}

impl Finding {
    /// With its number in the registry.
    pub fn of_runtime(mut self, runtime: u32) -> Self {
        if let Self::Runtime(layout) | Self::Running(layout) | Self::Module(layout) = &mut self {
            layout.runtime = runtime;
        }
        self
    }

    /// Whether it is as small as a reader makes one.
    pub fn is_plausible(&self) -> bool {
        !matches!(self, Self::Unreadable(notice) if notice.len() > 1024)
    }
}

/// A function of a runtime's program.
#[derive(Debug, PartialEq, Eq)]
pub struct Function {
    /// What its frames are called.
    pub name: Arc<str>,
    /// The path of its source.
    pub file: Arc<str>,
    /// The line at which it is defined, or 0.
    pub start_line: u32,
    /// For each stretch of its code, the position after it and its line, or 0. Without them a
    /// position is a line.
    pub lines: Option<Box<[(u32, u32)]>>,
    /// Whether the runtime's own tracebacks leave it out.
    pub is_hidden: bool,
}

impl Function {
    /// One that is shown with the name of its file, if it has a path.
    pub(crate) fn new(name: &str, path: &str) -> Self {
        let name = match path.rsplit('/').next().unwrap_or_default() {
            "" => name.into(),
            file => format!("{name} ({file})").into(),
        };
        Self {
            name,
            file: path.into(),
            lines: None,
            start_line: 0,
            is_hidden: false,
        }
    }

    /// 0 if it is not known.
    pub fn line_at(&self, position: u32) -> u32 {
        self.lines.as_ref().map_or(position, |lines| {
            let stretch = lines.partition_point(|(end, _)| *end <= position);
            lines.get(stretch).map_or(0, |(_, line)| *line)
        })
    }
}

/// A frame that an [`Unwinder`](crate::Unwinder) has left.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Site {
    /// What the unwinder wrote.
    pub frame: Frame,
    /// The running instruction, or the byte before a return address.
    pub code_address: u64,
    /// Whether it is the innermost of its stack.
    pub is_interrupted: bool,
    /// Whether the unwinder ran in user space, some time after the stack was copied.
    pub is_late: bool,
    /// When the sample was taken, in monotonic nanoseconds.
    pub sampled_at: u64,
    /// By when the unwinder had read the process, which is the same unless it was late.
    pub walked_at: u64,
}

/// What a [`Site`] is shown as.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Meaning {
    /// These, innermost first, in place of the native frame. With none it is left out.
    Calls(Vec<Call>),
    /// Code of the runtime's own, by this name.
    Stub(String),
    /// The native frame.
    Native,
}

/// A function of a runtime's program, at one of its lines.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// What its frames are called.
    pub name: String,
    /// The path of its source.
    pub file: String,
    /// 0 if it is not known.
    pub line: u32,
}

/// Knows one runtime's files, and names its frames.
pub trait Reader {
    /// The name of a frame whose function could not be read.
    fn unnamed(&self) -> &'static str;

    /// The module of its frames, which is what OpenTelemetry calls their type.
    fn module(&self) -> &'static str {
        ""
    }

    /// The registry fills in [`Layout::runtime`].
    fn detect(&self, elf: &Elf<'_>) -> Option<Finding>;

    /// Where the runtime may be if `program` is only its launcher, so that its table can be built
    /// before a recording starts that.
    fn libraries(&self, _program: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// After [`Finding::Running`], what the process says of itself. `None` if it has yet to start.
    fn learn(&self, _runtime: &Runtime, _memory: LiveMemory<'_>) -> Option<Finding> {
        None
    }

    /// For a walker, from a copy of a [`Description`](crate::Description). A part that could not be
    /// read is empty.
    fn function(&self, _parts: [&[u8]; 3], _facts: [u32; 4]) -> Option<Function> {
        None
    }

    /// For a walker, puts frames in the order of calls, innermost first.
    fn arrange(&self, _frames: &mut [Frame]) {}

    /// For an unwinder. `None` if what the site refers to cannot be shown to be still there.
    fn meaning(
        &self,
        _runtime: &Runtime,
        _site: &Site,
        _process: &mut Process<'_>,
    ) -> Option<Meaning> {
        None
    }
}
