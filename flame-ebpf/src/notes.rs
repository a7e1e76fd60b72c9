//! Single events, for recordings in which a count for each stack is not enough.
//!
//! There a [`SampleHeader`](crate::SampleHeader) only defines a stack, and notes give it weight.

use bytemuck::{Pod, Zeroable};

/// One event in the `RECORDS` ring.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct TimedEvent {
    /// [`NOTE_RECORD`](crate::NOTE_RECORD).
    pub kind: u32,
    /// One of [`note`].
    pub what: u32,
    /// Monotonic nanoseconds.
    pub time: u64,
    /// With `table` and `hash`, names a stack that was sent since the table was last drained.
    pub lane: u32,
    /// The count table, 0 or 1.
    pub table: u32,
    /// The stack's hash; 0 in a note without a stack.
    pub hash: u64,
    /// Tells the live threads apart.
    pub thread: u64,
    /// The process, in notes about memory.
    pub pid: u64,
    /// Tells the open calls to an allocator apart; 0 for one that is not sampled.
    pub call: u64,
    /// See [`note`].
    pub amount: u64,
    /// See [`note`].
    pub address: u64,
}

/// The values of [`TimedEvent::what`].
pub mod note {
    /// A sample that stands for `amount` nanoseconds or events.
    pub const TICK: u32 = 1;
    /// The thread leaves its CPU, and this wait stands for `amount` waits.
    pub const SLEEP: u32 = 2;
    /// The thread was found off its CPU. From here on its wait stands for itself alone.
    pub const ASLEEP: u32 = 3;
    /// The thread has been back on a CPU for `amount` nanoseconds.
    pub const WAKE: u32 = 4;
    /// A call asks for `amount` bytes, in place of any block at `address`.
    pub const ALLOCATE: u32 = 5;
    /// The call that began at the time `amount` gives `address`, which is 0 after a failure.
    pub const ALLOCATED: u32 = 6;
    /// The block at `address` is about to be freed.
    pub const FREE: u32 = 7;
    /// The process has exited or called `execve`. User space adds this one.
    pub const HEAP_GONE: u32 = 8;
    /// The call jumps to code in which its return may go unseen.
    pub const JUMPED: u32 = 9;
    /// The survey has found the wait with the id `thread` going on.
    pub const STILL_WAITING: u32 = 10;
    /// It has seen all threads, and with a `thread` of 1 has sent all footprints.
    pub const SURVEYED: u32 = 11;
    /// A stack that was not walked has claimed the region at `address`.
    pub const RECLAIMED: u32 = 12;
}

/// The cookie of a probe in an allocator: the arguments of the function that starts there, or the
/// way in which one ends.
pub mod probe {
    /// `(size, …)`
    pub const MALLOC: u64 = 1;
    /// `(count, size)`
    pub const CALLOC: u64 = 2;
    /// `(block, size, …)`
    pub const REALLOC: u64 = 3;
    /// `(alignment, size)`
    pub const MEMALIGN: u64 = 4;
    /// `(&block, alignment, size)`, which returns 0 on success.
    pub const POSIX_MEMALIGN: u64 = 5;
    /// `(block, count, size)`
    pub const REALLOCARRAY: u64 = 6;
    /// `(&block, count, size)`, which returns 0 on success.
    pub const REALLOCARR: u64 = 7;
    /// `(block, size)`, which frees the block even if it fails.
    pub const REALLOCF: u64 = 8;
    /// `(block, …)`
    pub const FREE: u64 = 9;
    /// A return.
    pub const RETURN: u64 = 10;
    /// A jump to a function that returns its first argument.
    pub const RETURN_FIRST_ARGUMENT: u64 = 11;
    /// A jump to an unknown place.
    pub const JUMP: u64 = 12;
    /// A jump to another function that has a probe.
    pub const TAIL_CALL: u64 = 13;
}
