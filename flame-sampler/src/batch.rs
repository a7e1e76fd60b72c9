//! What a sampler gives.

use flame_profile::{Measure, Profile, SampleStats};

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
    /// What a [`Survey`](crate::Survey) has found in the same time. Each profile has the columns of
    /// [`Profile::cpu`]: how often a stack was seen, and nanoseconds times its level.
    pub surveyed: Vec<(Measure, Profile, SampleStats)>,
}
