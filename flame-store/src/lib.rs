//! The history on disk.
//!
//! # Format 2
//!
//! ```text
//! format                the version in decimal; outside sled, so that any release can read it
//! ballast               space that is given up to read on a full disk
//! windows/N/db/         a shard: one database of sled 0.34, with segments of 64 KiB
//! windows/N/packed      optional: the same windows, packed as the shard is rolled up; `db` is then deleted
//! windows/N/manifest    its number of windows (u64), the start and end of their hull (i64), and
//!                       0 (u64) if none starts before the end of an earlier one
//! rollups/N/manifest    the same, of the windows that were summed
//! rollups/N/minutes     the records of shard N summed by the minute, with tables of their own
//! rollups/N/hours       the records of shard N summed by the hour
//! days/N/manifest       the same, of the consecutive shards from N on that were summed
//! days/N/days           their hours summed by the day
//! imports/N/manifest    1, and the import's range; N is when it was imported, in seconds
//! imports/N/profile     an `ImportHeader`, then `ProfileChunk`s, as gRPC carries them
//! running-time          optional: how long daemons have run on this store (i64)
//! births                optional: an `ages::Births`, the running time at which each shard was closed
//!                       and each import made
//! cursors/NAME          what a destination gets next: a shard, a position in it, and 1 if it is
//!                       read from its roll-up (each u64)
//! cursors/NAME.copy     optional: the same, for when that is damaged
//! fleet-id              optional: a number in decimal that tells this store from the fleet's others,
//!                       and on further lines those that it had before
//! findings              optional: one value, the `Entries` of flamed's `findings/entry.rs`
//! offcpu/               optional: another store, whose samples are waits
//! memory/               optional: another store, whose time is bytes times seconds
//! damaged/              shards that were set aside, as N, rollups-N, days-N or imports-N, and
//!                       findings-CRC; never deleted
//! ```
//!
//! Times are nanoseconds since 1970, and fixed-width numbers are big-endian. A manifest, a cursor,
//! `running-time`, `births` and each value start with the CRC-32 of their other bytes. The lock is a `flock` on the folder.
//!
//! sled gives no space back and ignores its cache limit, so history is cut into shards of at most
//! two hours, which are opened for one use and deleted whole. `N` is in decimal and grows with each
//! shard. A window's key is its position in the shard (u64), not its time: nothing is overwritten,
//! whatever the clock does, and (shard, position) is the order of writing.
//!
//! A value is one zstd frame that holds a [`record::Record`] in Protocol Buffers encoding: the
//! window's rows, and the names, frames, stacks and label sets that no earlier window of the shard
//! has. So a window is one atomic write, and a shard is read from its start and needs no other.
//!
//! A window is synced before the manifest counts it. A database with more windows than its manifest
//! was interrupted between the two, and one with fewer is damaged.
//!
//! Packed shards, roll-ups and imports never change, so they are plain files, each a [`value::Values`],
//! which can be read without writing. A value there may be a [`pack`] of many records. The file or
//! its folder appears whole, by a rename. A roll-up is made from a shard
//! that takes no more windows, and a query reads one of the two. A day is only a short cut, and
//! is read in place of the shards whose manifests add up to its own.
//!
//! Readers skip the fields and the folders that they do not know. [`upgrade`] says how format 1
//! differs.
//!
//! This crate is internal to flamed; its interface may change in any release.
#![expect(missing_docs, reason = "what explains itself has no comment")]

mod ages;
mod answer;
mod cursor;
mod database;
mod days;
mod dictionary;
mod disk;
mod error;
mod export;
mod findings;
mod folder;
mod heap;
mod import;
mod manifest;
mod pack;
mod part;
mod plan;
mod position;
mod query;
mod reading;
mod record;
mod retention;
mod rollup;
mod rollup_job;
mod scan;
mod shard;
mod sum;
mod tables;
#[cfg(test)]
mod tests;
mod time;
mod upgrade;
mod value;
mod varints;
mod writer;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use ages::Ages;
pub use answer::Answer;
pub use cursor::{Cursor, Entry, Mark, Start};
pub use error::{OpenError, ShardError};
pub use findings::FindingsFile;
use flame_profile::Profile;
use flame_profile::SampleStats;
pub use folder::FORMAT_VERSION;
use folder::{Folder, Shelf};
pub use heap::{LazyZeros, keep_heap_small, release_free_memory};
pub use import::{Import, ImportError};
use manifest::Manifest;
pub use query::{Query, Snapshot};
use shard::Shard;
pub use time::{SECOND, Span, WallTime, nanos};
use writer::Writer;

const LONGEST_SHARD: Duration = Duration::from_secs(2 * 3600);

/// A shard takes at most this part of either limit, so that deleting one leaves most of the history.
const FEWEST_SHARDS: u32 = 8;

/// The samples of one stretch of time.
#[derive(Clone, Debug)]
pub struct Window {
    pub span: Span,
    /// The length that windows were set to have.
    pub resolution: Duration,
    /// With the columns of [`Profile::cpu`].
    pub profile: Profile,
    /// Added to the labels of every row.
    pub labels: BTreeMap<String, String>,
    pub stats: SampleStats,
}

/// How much history to keep.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub retention: Duration,
    pub max_bytes: u64,
}

/// An open, locked store.
pub struct Store {
    limits: Limits,
    /// In order of writing, with those that were set aside.
    shards: Vec<Arc<Shard>>,
    /// Each has the number of the shard that it sums, which it may outlive.
    rollups: Vec<Arc<Shard>>,
    /// Each has the number of the first roll-up that it sums.
    days: Vec<Arc<Shard>>,
    imports: Vec<Arc<Shard>>,
    /// The size above which the store does not grow while the disk is short of space.
    ceiling: Option<u64>,
    /// One for each cursor.
    marks: Vec<Mark>,
    writer: Option<Writer>,
    ages: Ages,
    /// Whether it takes no more windows.
    is_retired: bool,
    /// Such stores, which are pruned with this one until they are empty.
    retired: Vec<Store>,
    /// The part of the size limit that others have.
    room_left: u64,
    folder: Folder,
    _lock: folder::Lock,
}

impl Store {
    /// Opens the store in `path`, or makes one there.
    pub fn open(path: &Path, limits: Limits) -> Result<Self, OpenError> {
        Self::in_folder(Folder::lock(path, None)?, limits)
    }

    /// The same for the store of another history, in this one's folder.
    pub fn open_inner(&self, name: &str, limits: Limits) -> Result<Self, OpenError> {
        Self::in_folder(
            Folder::lock(&self.path().join(name), Some(self.folder.disk()))?,
            limits,
        )
    }

    fn in_folder(
        (folder, lock): (Folder, folder::Lock),
        limits: Limits,
    ) -> Result<Self, OpenError> {
        let mut store = Self {
            limits,
            shards: folder.shards(Shelf::Windows)?,
            rollups: folder.shards(Shelf::Rollups)?,
            days: folder.shards(Shelf::Days)?,
            imports: folder.shards(Shelf::Imports)?,
            ceiling: None,
            marks: Vec::new(),
            writer: None,
            ages: Ages::load(folder.path()),
            is_retired: false,
            retired: Vec::new(),
            room_left: 0,
            folder,
            _lock: lock,
        };
        store.upgrade()?;
        // Now, so that queries see a window which a crash kept out of the manifest.
        store.writer = store.resume();
        Ok(store)
    }

    /// Writes a window and waits until it is on the disk.
    pub fn append(&mut self, window: &Window) -> Result<(), ShardError> {
        self.folder.disk().check_room_to_write()?;
        // A writer that fails is dropped: its dictionary is ahead of the disk, and sled needs a reopen.
        let writer = self.writer.take().or_else(|| self.resume());
        let mut writer = match writer.filter(|writer| self.has_room(writer, window.span)) {
            Some(writer) => writer,
            None => self.start_shard(window.span)?,
        };
        writer.append(window)?;
        self.writer = Some(writer);
        Ok(())
    }

    /// The windows stored so far, to be read while more are written.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The disk space in use, without the shards that were set aside.
    pub fn bytes(&self) -> u64 {
        bytes_in_service(self.all_shards())
    }

    pub fn damaged_shards(&self) -> usize {
        let shards = self.all_shards();
        shards.filter(|shard| shard.is_set_aside()).count()
    }

    fn all_shards(&self) -> impl Iterator<Item = &Arc<Shard>> {
        [&self.shards, &self.rollups, &self.days, &self.imports]
            .into_iter()
            .flatten()
    }

    /// The shard that may still take windows.
    fn open_shard(&self) -> Option<&Arc<Shard>> {
        let is_open = |shard: &&Arc<Shard>| shard.can_grow() && self.rollup_of(shard).is_none();
        self.shards.last().filter(is_open)
    }

    /// Going on with the newest shard keeps a daemon that restarts often from filling the store.
    fn resume(&self) -> Option<Writer> {
        Writer::open(self.open_shard()?.clone())
            .inspect_err(|error| tracing::debug!("cannot resume the newest shard: {error}"))
            .ok()
    }

    fn has_room(&self, writer: &Writer, window: Span) -> bool {
        let length = nanos(LONGEST_SHARD.min(self.limits.retention / FEWEST_SHARDS));
        let same_period = |held: Span| held.start / length == window.start / length;
        let shard = writer.shard();
        shard.is_in_service()
            && shard.manifest().span.is_none_or(|held| {
                same_period(held)
                    && shard.bytes() < self.max_bytes() / u64::from(FEWEST_SHARDS)
                    && !writer.is_full()
            })
    }

    fn start_shard(&mut self, window: Span) -> Result<Writer, ShardError> {
        let unused = |shard: &&Arc<Shard>| shard.manifest().windows == 0;
        // On a full disk, each attempt would otherwise leave one more empty shard.
        if let Some(shard) = self.open_shard().filter(unused) {
            return Writer::open(shard.clone());
        }
        let number = next_number(self.shards.iter().chain(&self.rollups), window.start);
        let shard =
            (self.folder).create_shard(Shelf::Windows, number, Manifest::default(), Vec::new())?;
        self.shards.push(shard.clone());
        heap::release_free_memory();
        Writer::open(shard)
    }
}

fn in_service(shards: &[Arc<Shard>]) -> impl Iterator<Item = &Arc<Shard>> {
    shards.iter().filter(|shard| shard.is_in_service())
}

/// The one of these shards, which are in order, that has this number and is in service.
fn numbered(shards: &[Arc<Shard>], number: u64) -> Option<&Arc<Shard>> {
    let first = shards.partition_point(|shard| shard.number() < number);
    in_service(&shards[first..])
        .next()
        .filter(|shard| shard.number() == number)
}

fn bytes_in_service<'a>(shards: impl IntoIterator<Item = &'a Arc<Shard>>) -> u64 {
    let shards = shards.into_iter().filter(|shard| shard.is_in_service());
    shards.map(|shard| shard.bytes()).sum()
}

/// `time` in seconds, unless one of the shards has that number or a higher one.
fn next_number<'a>(shards: impl IntoIterator<Item = &'a Arc<Shard>>, time: i64) -> u64 {
    let unused = shards.into_iter().map(|shard| shard.number() + 1);
    unused.fold(u64::try_from(time / SECOND).unwrap_or(0), u64::max)
}
