//! What a sampler gives.

use flame_profile::Profile;

use flame_profile::SampleStats;

/// The samples taken between two drains.
#[derive(Debug)]
pub struct Batch {
    /// Has the columns of its [`Mode`](crate::Mode), and as its duration the time since the last drain.
    pub profile: Profile,
    /// The quality of these samples, and what was lost meanwhile.
    pub stats: SampleStats,
}
