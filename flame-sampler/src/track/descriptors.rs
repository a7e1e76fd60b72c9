//! The descriptors that are held for sampled processes.
//!
//! All samplers of this process together take at most half of its limit. The rest stays free for
//! the timers, and for a daemon's store and clients.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Shortfall;

static CLAIMED: AtomicU64 = AtomicU64::new(0);

/// The right to hold two descriptors, until it is dropped.
pub(crate) struct Claim(());

impl Claim {
    /// `None`, and a shortfall, if the budget is spent.
    pub fn within_budget() -> Option<Self> {
        let claim = have_room().then(Self::regardless);
        if claim.is_none() {
            Shortfall::OpenFiles.count_spent("the budget of open files");
        }
        claim
    }

    /// For the few files that no sampled process can multiply.
    pub fn regardless() -> Self {
        CLAIMED.fetch_add(2, Relaxed);
        Self(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.fetch_sub(2, Relaxed);
    }
}

pub(super) fn have_room() -> bool {
    let limit = getrlimit(Resource::Nofile).current;
    limit.is_none_or(|limit| CLAIMED.load(Relaxed) < limit / 2)
}

/// Every binary in use takes two descriptors, and the usual soft limit is 1,024. Returns the old one.
pub(crate) fn raise_descriptor_limit() -> Rlimit {
    let before @ Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    ) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    before
}
