//! How much was sampled, how well, and what was lost.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

type Counters = [u64; size_of::<Stats>() / size_of::<u64>()];

/// The counters of one [`Batch`](crate::Batch).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Stats {
    /// Samples in the profile: also waits, and allocations.
    pub samples: u64,
    /// Samples whose walk reached the root, or that had no user stack to walk.
    pub whole_stacks: u64,
    /// Frames, counted once for each sample.
    pub frames: u64,
    /// Frames with a function name.
    pub named_frames: u64,
    /// Samples that were taken but are not in the profile.
    pub lost_samples: u64,
    /// Samples in the profile that lack frames because a buffer or a budget was spent.
    pub stacks_dropped: u64,
    /// Walks that met code without a table and went on in user space.
    pub deferred_walks: u64,
    /// Fork, exec, mmap and exit records that the kernel dropped. Processes are read again after.
    pub lost_events: u64,
}

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        let others: Counters = bytemuck::cast(other);
        for (sum, other) in bytemuck::cast_mut::<_, Counters>(self)
            .iter_mut()
            .zip(others)
        {
            *sum += other;
        }
    }
}
