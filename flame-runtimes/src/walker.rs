//! What each runtime gives the kernel program, and what that sends on.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};
use flame_unwind::walk::Memory;

/// The most that is copied of each of a [`Description`]'s parts. Each is a power of two.
pub const PART_BYTES: [usize; 3] = [256, 256, 16_384];

/// Room for any walker.
pub type WalkerState = [u64; 16];

/// What a runtime's file says of its structures. Addresses are the file's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Layout {
    /// Its number in the registry; 0 where there is none.
    pub runtime: u32,
    /// For the runtime's own use.
    pub version: u32,
    /// The start and end of the code that may call itself through generated trampolines.
    pub trampolined: [u64; 2],
    /// Those of the parts of the native function that runs one frame, where the runtime keeps no
    /// stack address that shows which native frame that is.
    pub evaluator: [[u64; 2]; 2],
    /// A [`Walker::Offsets`].
    pub offsets: [u64; 20],
}

/// A runtime in one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Runtime {
    /// What is added to the addresses of its file.
    pub base: u64,
    /// The same for all processes.
    pub layout: Layout,
}

impl Runtime {
    /// One of the layout's ranges, in this process.
    #[inline(always)]
    pub fn addresses(&self, [start, end]: [u64; 2]) -> Range<u64> {
        self.base.wrapping_add(start)..self.base.wrapping_add(end)
    }
}

/// One frame of a runtime's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Frame {
    /// A hash of the function's address and of what tells it from a later one there. It is 0 for a
    /// frame that runs no code.
    pub id: u64,
    /// Where in its function it stands.
    pub position: u32,
    /// For the runtime's own use.
    pub kind: u32,
    /// In the outermost of the frames that one native call runs, an address in that call's stack
    /// frame, or [`Frame::IN_NEXT_EVALUATOR`]. Otherwise 0.
    pub stack_address: u64,
}

impl Frame {
    /// The native call is the next one of [`Layout::evaluator`].
    pub const IN_NEXT_EVALUATOR: u64 = 1;
}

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

/// What to copy of a function at first sight, while it is sure to exist.
pub struct Description {
    /// Its name, its file and its table of lines.
    pub parts: [Span; 3],
    /// For the runtime's own use.
    pub facts: [u32; 4],
}

/// A walk along one thread's frames, innermost first. The kernel program inlines it, so it has no
/// panics and no loops. It is no larger than a [`WalkerState`].
pub trait Walker: Pod {
    /// Where the runtime keeps what the walk reads. It fits in [`Layout::offsets`].
    type Offsets: Pod;

    /// Starts over for the thread with this thread pointer.
    fn begin(&mut self, runtime: &Runtime, thread_pointer: u64, memory: &impl Memory);

    /// Takes one turn.
    fn step(&mut self, layout: &Layout, memory: &impl Memory, frame: &mut Frame) -> Step;

    /// The function of the last frame.
    fn describe(&self, layout: &Layout, memory: &impl Memory) -> Description;

    /// Its own part of `layout`.
    #[inline(always)]
    fn offsets(layout: &Layout) -> &Self::Offsets {
        const { assert!(size_of::<Self::Offsets>() <= size_of::<[u64; 20]>()) };
        // SAFETY: it fits, needs no more alignment than a word, and any bytes are valid.
        unsafe { &*layout.offsets.as_ptr().cast() }
    }

    /// A walker in the room that is kept for one.
    #[inline(always)]
    fn in_state(state: &mut WalkerState) -> &mut Self {
        const { assert!(size_of::<Self>() <= size_of::<WalkerState>()) };
        // SAFETY: as above.
        unsafe { &mut *state.as_mut_ptr().cast() }
    }
}

/// One round of the hash behind ids and stacks.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}
