//! Deleting history by its age and by the store's size.

use std::{collections::BTreeMap, fs, sync::Arc, time::Duration};

use super::{Shard, Store, ages::Births, bytes_in_service, disk::Space, in_service};
use crate::time::{SECOND, Span, nanos};

/// Windows give way to roll-ups until they take only this part of the store.
const PART_FOR_WINDOWS: u64 = 32;

/// A store may grow to this, or to a quarter of a tiny disk, however little space is free.
const LOWEST_CEILING: u64 = 16 << 20;

impl Store {
    /// Deletes what is too old once the daemon has run for `passed` more, and then what does not fit.
    pub fn prune(&mut self, passed: Duration) {
        self.prune_retired(passed);
        self.ages.advance(passed);
        self.note_births();
        self.ages.save();
        self.watch_space(self.folder.disk().space());
        self.prune_within_limits();
    }

    /// Has `other`, which takes no more windows, age with this store and share its size limit.
    pub fn keep_pruning(&mut self, mut other: Store) {
        (other.writer, other.is_retired) = (None, true);
        self.retired.push(other);
    }

    /// Keeps so far below the size limit from the next window on.
    pub fn leave_room(&mut self, bytes: u64) {
        self.room_left = bytes;
    }

    fn prune_retired(&mut self, passed: Duration) {
        let is_empty = |retired: &mut Store| {
            retired.prune(passed);
            retired.all_shards().next().is_none()
        };
        for retired in self.retired.extract_if(.., is_empty) {
            // Under its name, half of a store would stop a later start.
            let remains = retired.path().with_extension("deleted");
            let _ = fs::remove_dir_all(&remains);
            let _ = fs::rename(retired.path(), &remains).and_then(|()| fs::remove_dir_all(remains));
        }
    }

    pub(super) fn prune_within_limits(&mut self) {
        self.count_unread(Self::delete_excess);
    }

    fn delete_excess(&mut self) {
        self.closed_shards().for_each(|it| it.delete_remains());
        self.delete_aged();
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
        let of_others = self.room_left + self.retired.iter().map(Store::bytes).sum::<u64>();
        (self.limits.max_bytes.saturating_sub(of_others)).min(self.ceiling.unwrap_or(u64::MAX))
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
        let open = usize::from(!self.is_retired);
        in_service(&self.shards[..self.shards.len().saturating_sub(open)])
    }

    /// What has no birth yet, as in a store of format 1, is as old as the later shards are long.
    fn note_births(&mut self) {
        let spans = in_service(&self.rollups).chain(in_service(&self.shards));
        let spans = BTreeMap::from_iter(spans.map(|it| (it.number(), it.manifest().span)));
        let open = self.shards.last().filter(|_| !self.is_retired);
        let (known, now) = (&self.ages.births, self.ages.running_time);
        let length = |span: Span| span.end - span.start;

        let (mut births, mut later) = (Births::default(), 0_i64);
        for (&number, span) in spans.iter().rev() {
            if open.is_none_or(|open| open.number() != number) {
                let birth = known.shards.get(&number).copied();
                births.shards.insert(number, birth.unwrap_or(now - later));
            }
            later = later.saturating_add(span.map_or(0, length));
        }
        // A profile of last year is kept as long as any other, so it is the import that ages.
        for number in in_service(&self.imports).map(|import| import.number()) {
            let birth = known.imports.get(&number).copied().unwrap_or_else(|| {
                let spans = spans.values().rev().flatten();
                let later = spans.take_while(|span| span.start / SECOND > number as i64);
                now - later.copied().map(length).sum::<i64>()
            });
            births.imports.insert(number, birth);
        }
        self.ages.births = births;
    }

    fn delete_aged(&self) {
        let cutoff = (self.ages.running_time).saturating_sub(nanos(self.limits.retention));
        let is_aged = |births: &BTreeMap<u64, i64>, shard: &Shard| {
            births.get(&shard.number()).is_some_and(|&it| it < cutoff)
        };
        for shard in self.closed_shards().chain(in_service(&self.rollups)) {
            if shard.manifest().span.is_none() || is_aged(&self.ages.births.shards, shard) {
                shard.delete();
            }
        }
        for import in in_service(&self.imports) {
            if is_aged(&self.ages.births.imports, import) {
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
