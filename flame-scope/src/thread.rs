//! A thread's part of a recorder.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::ledger::MAX_NODES;
use crate::track::Track;
use crate::tree::{NodeId, Tree};

pub(crate) struct Thread {
    pub name: String,
    /// Has every node that the track mentions.
    pub tree: Mutex<Tree>,
    pub track: Box<Track>,
}

impl Thread {
    /// The stack `names` below `parent`, and whether there was room for it.
    pub fn stack<'a>(
        &self,
        parent: NodeId,
        names: impl IntoIterator<Item = &'a str>,
    ) -> (NodeId, bool) {
        let mut tree = lock(&self.tree);
        let child = |parent, name| tree.child(parent, name, MAX_NODES / 2);
        let node = names.into_iter().fold(parent, child);
        let is_merged = tree.is_overflow(node);
        if is_merged {
            self.track.merged_scopes.fetch_add(1, Relaxed);
        }
        (node, !is_merged)
    }
}

/// No user code runs under these locks, so a panic cannot leave their data half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
