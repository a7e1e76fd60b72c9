//! How much was sampled, how well, and what was lost.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

type Counters = [u64; size_of::<SampleStats>() / size_of::<u64>()];

/// The counters of some samples. It is also the message of that name in gRPC and in the store.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable, prost::Message)]
#[repr(C)]
pub struct SampleStats {
    /// Samples in the profile: also waits, and allocations.
    #[prost(uint64, tag = "1")]
    pub samples: u64,
    /// Samples whose walk reached the root, or that had no user stack to walk.
    #[prost(uint64, tag = "2")]
    pub whole_stacks: u64,
    /// Frames, counted once for each sample.
    #[prost(uint64, tag = "3")]
    pub frames: u64,
    /// Frames with a function name.
    #[prost(uint64, tag = "4")]
    pub named_frames: u64,
    /// Samples that were taken but are not in the profile.
    #[prost(uint64, tag = "5")]
    pub lost_samples: u64,
    /// Samples in the profile that lack frames because a buffer or a budget was spent.
    #[prost(uint64, tag = "6")]
    pub stacks_dropped: u64,
    /// Walks that met code without a table and went on in user space.
    #[prost(uint64, tag = "7")]
    pub deferred_walks: u64,
    /// Fork, exec, mmap and exit records that the kernel dropped. Processes are read again after.
    #[prost(uint64, tag = "8")]
    pub lost_events: u64,
}

impl AddAssign for SampleStats {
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
