//! What a sampler gives.

use flame_profile::{Profile, SampleStats};

use crate::UnreadRuntime;

/// The samples taken between two drains.
#[derive(Debug)]
pub struct Batch {
    /// Has the columns of its [`Mode`](crate::Mode), and as its duration the time since the last drain.
    pub profile: Profile,
    /// The quality of these samples, and what was lost meanwhile.
    pub stats: SampleStats,
    /// The processes, of all that were sampled so far, whose runtime cannot be read.
    pub unread: Vec<UnreadRuntime>,
}
