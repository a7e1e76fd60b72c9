//! A sample on its way from the kernel to the profile.

use std::borrow::Cow;
use std::sync::Arc;

use flame_ebpf::Task;
use flame_runtimes::Frame;
use flame_symbols::{StackPages, UserFrame};
use flame_unwind::arch::registers::Registers;
use flame_unwind::walk::{CodeAddress, WalkEnd};

/// Names a count slot: the lane, its table and the hash.
pub(crate) type SlotKey = (u32, u32, u64);

pub(crate) struct Sample {
    /// Monotonic nanoseconds.
    pub time: u64,
    pub task: Task,
    /// The nanoseconds or events that it stands for; `None` if it only defines a stack for notes.
    pub amount: Option<u64>,
    /// One of [`flame_ebpf::activity`].
    pub activity: u32,
    /// Present if it is the survey's.
    pub surveyed: Option<Surveyed>,
    /// What later repeats and notes call this stack, if any can.
    pub slot: Option<SlotKey>,
    /// The generation of the mappings that the kernel walked with.
    pub generation: u64,
    /// All three are innermost first.
    pub kernel_frames: Vec<CodeAddress>,
    pub user_frames: Vec<UserFrame>,
    /// Each with its function, unless it is not to be shown.
    pub runtime_frames: Vec<(Frame, Option<RuntimeFunction>)>,
    /// Those of an unwinder, which have yet to be named.
    pub generated_frames: Vec<Frame>,
    /// Whether the runtime's outer frames are missing.
    pub is_runtime_cut: bool,
    pub end: WalkEnd,
    /// What it takes to go on with a walk that met unknown code.
    pub rest: Option<Box<UnwalkedStack>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Surveyed {
    /// A wait with its id, or a fault with its address, that stands for `scale` of them.
    Drawn { subject: u64, scale: u64 },
    /// The bytes of the private part and of the shared, and the pid that it is a fork of, or 0.
    Footprint { bytes: [u64; 2], forked_from: u32 },
}

/// The text of a [`Task`]'s process or thread name.
pub(crate) fn task_name(name: &[u8; 16]) -> Cow<'_, str> {
    String::from_utf8_lossy(name.split(|byte| *byte == 0).next().unwrap_or_default())
}

/// What a runtime's frame runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum RuntimeFunction {
    Named {
        name: Arc<str>,
        file: Arc<str>,
        line: u32,
        start_line: u32,
        module: &'static str,
    },
    /// Code that the runtime has generated for its own work.
    Stub(Arc<str>),
    /// With what stands for its name.
    Unread(&'static str),
}

/// The first frame not yet walked and the stack above it. It is never stored.
pub(crate) struct UnwalkedStack {
    pub registers: Registers,
    pub pages: StackPages,
    /// What the kernel calls the process's program, and where its code starts.
    pub program: Option<(u64, u64)>,
}
