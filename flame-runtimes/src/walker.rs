//! The walk of an interpreter that keeps a chain of frames beside the native stack.

use flame_unwind::arch::registers::Registers;
use flame_unwind::walk::Memory;

use crate::layout::{Frame, Layout, Runtime, State};

/// The most that is copied of each of a [`Description`]'s parts. Each is a power of two.
pub const PART_BYTES: [usize; 3] = [256, 256, 16_384];

/// What came of one turn of a walk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// A frame was written.
    Frame,
    /// There is none yet.
    Searching,
    /// The outermost frame has been found.
    Root,
    /// The rest cannot be read.
    Cut,
}

/// Bytes in the sampled process.
#[derive(Clone, Copy, Default)]
pub struct Span {
    /// The first.
    pub address: u64,
    /// How many.
    pub length: u32,
}

impl Span {
    /// The end of a text, which is the telling part of a path and of a qualified name.
    #[inline(always)]
    pub(crate) fn end_of(address: u64, length: u64) -> Self {
        let kept = length.min(PART_BYTES[0] as u64 - 1);
        Self {
            address: address.wrapping_add(length - kept),
            length: kept as u32,
        }
    }
}

/// What to copy of a function at first sight, while it is sure to exist.
pub struct Description {
    /// Its name, its file, and its table of lines or its class.
    pub parts: [Span; 3],
    /// For the runtime's own use.
    pub facts: [u32; 4],
}

/// A walk along one thread's frames, innermost first. The kernel program inlines it, so it has no
/// panics and no loops.
pub trait Walker: State {
    /// Starts over for the thread with this thread pointer. Of `registers`, those that a native walk does
    /// not follow are as the sample found them.
    fn begin(
        &mut self,
        runtime: &Runtime,
        thread_pointer: u64,
        registers: &Registers,
        memory: &impl Memory,
    );

    /// Takes one turn.
    fn step(&mut self, layout: &Layout, memory: &impl Memory, frame: &mut Frame) -> Step;

    /// The function of the last frame. `None` asks for a further turn.
    fn describe(&mut self, layout: &Layout, memory: &impl Memory) -> Option<Description>;

    /// If the native walk stands in code that the runtime has compiled, moves it to
    /// [`Runtime::stand_in`], or out of a compiled pattern to its caller.
    #[inline(always)]
    fn leave_compiled(_: &Runtime, _: &mut Registers, _stack: &impl Memory) -> Option<()> {
        None
    }
}
