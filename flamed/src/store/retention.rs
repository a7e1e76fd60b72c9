//! Deleting history by its age and by the store's size.

use std::sync::Arc;

use super::{Shard, Store, bytes_in_service, disk::Space, in_service};
use crate::time::{SECOND, WallTime, nanos};

/// Windows give way to roll-ups until they take only this part of the store.
const PART_FOR_WINDOWS: u64 = 16;

/// A store may grow to this, or to a quarter of a tiny disk, however little space is free.
const LOWEST_CEILING: u64 = 16 << 20;

impl Store {
    /// Deletes what is too old at `now`, if that is known, and then what does not fit.
    pub fn prune(&mut self, now: Option<WallTime>) {
        self.watch_space(self.folder.disk().space());
        self.prune_within_limits(now);
    }

    pub(super) fn prune_within_limits(&mut self, now: Option<WallTime>) {
        self.count_unread(|store| store.delete_excess(now));
    }

    fn delete_excess(&mut self, now: Option<WallTime>) {
        if let Some(now) = now {
            self.delete_before(now.saturating_sub(nanos(self.limits.retention)));
        }
        self.delete_stale_days();
        while self.bytes() > self.max_bytes()
            && let Some(shard) = self.least_valuable()
        {
            shard.delete();
            self.delete_stale_days();
        }
        for shelf in [
            &mut self.shards,
            &mut self.rollups,
            &mut self.days,
            &mut self.imports,
        ] {
            shelf.retain(|shard| !shard.is_deleted());
        }
    }

    /// The size limit, or less while the disk is short of space.
    pub(super) fn max_bytes(&self) -> u64 {
        self.limits.max_bytes.min(self.ceiling.unwrap_or(u64::MAX))
    }

    /// The store stops growing, but does not shrink: whatever fills the disk would take that too.
    pub(super) fn watch_space(&mut self, space: Option<Space>) {
        match space.filter(|space| space.is_short()) {
            Some(space) if self.ceiling.is_none() => {
                tracing::warn!("the disk is nearly full, so new history now replaces the oldest");
                self.ceiling = Some(self.bytes().max(LOWEST_CEILING.min(space.total / 4)));
            }
            Some(_) => {}
            None => self.ceiling = None,
        }
    }

    /// All but the newest, which may be being written.
    pub(super) fn closed_shards(&self) -> impl Iterator<Item = &Arc<Shard>> {
        in_service(&self.shards[..self.shards.len().saturating_sub(1)])
    }

    fn delete_before(&self, cutoff: WallTime) {
        for shard in self.closed_shards().chain(in_service(&self.rollups)) {
            if shard.manifest().span.is_none_or(|span| span.end < cutoff) {
                shard.delete();
            }
        }
        // A profile of last year is kept as long as any other, so it is the import that ages.
        for import in in_service(&self.imports) {
            if (import.number() as i64) < cutoff / SECOND {
                import.delete();
            }
        }
    }

    fn least_valuable(&self) -> Option<&Arc<Shard>> {
        let oldest = self.closed_shards().next();
        let windows = self.closed_shards().find(|it| !self.is_being_read(it));
        let takes_more_than_its_part =
            bytes_in_service(&self.shards) > self.max_bytes() / PART_FOR_WINDOWS;
        let gives_way =
            |windows: &Shard| takes_more_than_its_part && self.rollup_of(windows).is_some();
        let rollup = in_service(&self.rollups).next().filter(|rollup| {
            windows.is_none_or(|windows| rollup.number() < windows.number() && !gives_way(windows))
        });
        match rollup {
            // Windows that were kept for a cursor go no later than their roll-up.
            Some(rollup) => oldest
                .filter(|it| it.number() <= rollup.number())
                .or(Some(rollup)),
            None => windows.or(oldest).or(in_service(&self.imports).next()),
        }
    }
}
