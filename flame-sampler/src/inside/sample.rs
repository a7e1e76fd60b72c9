//! One sample of a program that samples itself.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::symbols::CodeSite;
use crate::sample::task_name;
use crate::track::AddressSpace;

/// One look at one thread.
#[derive(Clone)]
pub struct Sample {
    /// When it was taken.
    pub time: Instant,
    /// The thread's id, as `gettid` gives it.
    pub thread: u32,
    /// Where the thread ran.
    pub cpu: usize,
    /// The nanoseconds of CPU time, or the events, that the sample stands for.
    pub period: u64,
    /// The first of the call chain. It is in the kernel only where the kernel may be sampled.
    pub instruction_pointer: u64,
    /// Innermost first, kernel frames before user frames. A caller's address is its return address
    /// less one, so that it lies inside the call.
    pub call_chain: Vec<u64>,
    /// Whether the chain reaches the start of the thread.
    pub is_whole: bool,
    pub(super) thread_name: [u8; 16],
    pub(super) space: Arc<AddressSpace>,
}

impl Sample {
    /// The thread's name at that time, of which the kernel keeps 15 bytes.
    pub fn thread_name(&self) -> Cow<'_, str> {
        task_name(&self.thread_name)
    }

    pub(super) fn places(&self) -> impl DoubleEndedIterator<Item = Option<CodeSite>> {
        (self.call_chain.iter()).map(|address| CodeSite::of(*address, &self.space))
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Sample"))
            .field("time", &self.time)
            .field("thread", &self.thread)
            .field("call_chain", &format_args!("{:x?}", self.call_chain))
            .finish_non_exhaustive()
    }
}
