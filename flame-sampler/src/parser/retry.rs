//! When a request that gave nothing is worth making again.

use std::time::{Duration, Instant};

/// A failure may have been the machine's and not the file's, so the file is tried again after this.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retry {
    /// The user's share was spent. That says nothing of the file, which others may run too.
    AtOnce,
    At(Instant),
    Never,
}

impl Retry {
    /// Each of the earlier `failures` of the same file makes the wait four times as long.
    pub fn after(failures: u32) -> Self {
        let factor = 4_u32.checked_pow(failures);
        let due = factor.and_then(|it| Instant::now().checked_add(RETRY_AFTER * it));
        due.map_or(Self::Never, Self::At)
    }

    pub fn is_due(self) -> bool {
        match self {
            Self::AtOnce => true,
            Self::At(due) => due <= Instant::now(),
            Self::Never => false,
        }
    }
}
