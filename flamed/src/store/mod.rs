//! The history on disk.
//!
//! # Format 1
//!
//! ```text
//! format                the version in decimal; outside sled, so that any release can read it
//! windows/N/db/         a shard: one database of sled 0.34, with segments of 64 KiB
//! windows/N/manifest    its number of windows (u64), then the start and end of their hull (i64)
//! damaged/N/            a shard that was set aside; never deleted
//! ```
//!
//! Times are nanoseconds since 1970, and fixed-width numbers are big-endian. The manifest and each
//! value in sled start with the CRC-32 of their other bytes. The lock is a `flock` on the folder.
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
//! Readers skip the fields and the folders that they do not know. Windows of another length or
//! origin are the same records in shards under a folder of their own, with no new version.

mod database;
mod dictionary;
mod error;
mod folder;
mod manifest;
mod query;
mod record;
mod shard;
mod tables;
#[cfg(test)]
mod tests;
mod writer;

use std::{collections::BTreeMap, fs::File, path::Path, sync::Arc, time::Duration};

pub use error::OpenError;
use error::ShardError;
use flame_profile::Profile;
use flame_proto::v1::SampleStats;
pub use folder::FORMAT_VERSION;
use folder::Folder;
pub use query::{Answer, Query, Snapshot};
use shard::Shard;
use writer::Writer;

use crate::time::{Span, WallTime, nanos};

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
    writer: Option<Writer>,
    folder: Folder,
    _lock: File,
}

impl Store {
    /// Opens the store in `path`, or makes one there.
    pub fn open(path: &Path, limits: Limits) -> Result<Self, OpenError> {
        let (folder, lock) = Folder::lock(path)?;
        let shards = folder.shards()?;
        let mut store = Self {
            limits,
            shards: shards.into_iter().map(Arc::new).collect(),
            writer: None,
            folder,
            _lock: lock,
        };
        // Now, so that queries see a window which a crash kept out of the manifest.
        store.writer = store.resume();
        Ok(store)
    }

    /// Writes a window and waits until it is on the disk.
    pub fn append(&mut self, window: &Window) -> Result<(), ShardError> {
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

    /// Deletes the shards that are too old at `now`, if it is known, then the first written until
    /// the rest fit. The shard being written stays.
    pub fn prune(&mut self, now: Option<WallTime>) {
        let cutoff = now.map(|now| now.saturating_sub(nanos(self.limits.retention)));
        let candidates = &self.shards[..self.shards.len().saturating_sub(1)];
        for shard in candidates {
            let end = shard.manifest().span.map(|span| span.end);
            if shard.is_in_service() && end < cutoff {
                shard.delete();
            }
        }
        let mut bytes = self.bytes();
        for shard in candidates.iter().filter(|shard| shard.is_in_service()) {
            if bytes <= self.limits.max_bytes {
                break;
            }
            bytes = bytes.saturating_sub(shard.bytes());
            shard.delete();
        }
        self.shards.retain(|shard| !shard.is_deleted());
    }

    /// The windows stored so far, to be read while more are written.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(&self.shards)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The disk space in use, without the shards that were set aside.
    pub fn bytes(&self) -> u64 {
        let shards = self.shards.iter().filter(|shard| shard.is_in_service());
        shards.map(|shard| shard.bytes()).sum()
    }

    pub fn damaged_shards(&self) -> usize {
        let shards = self.shards.iter();
        shards.filter(|shard| shard.is_set_aside()).count()
    }

    /// Going on with the newest shard keeps a daemon that restarts often from filling the store.
    fn resume(&self) -> Option<Writer> {
        let newest = self.shards.last().filter(|shard| shard.is_in_service())?;
        Writer::open(newest.clone())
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
                    && shard.bytes() < self.limits.max_bytes / u64::from(FEWEST_SHARDS)
                    && !writer.is_full()
            })
    }

    fn start_shard(&mut self, window: Span) -> Result<Writer, ShardError> {
        let unused = |shard: &&Arc<Shard>| shard.is_in_service() && shard.manifest().windows == 0;
        // On a full disk, each attempt would otherwise leave one more empty shard.
        if let Some(shard) = self.shards.last().filter(unused) {
            return Writer::open(shard.clone());
        }
        let next = self.shards.last().map_or(0, |shard| shard.number() + 1);
        let seconds = u64::try_from(window.start / 1_000_000_000).unwrap_or(0);
        let shard = Arc::new(self.folder.create_shard(next.max(seconds))?);
        self.shards.push(shard.clone());
        crate::usage::release_free_memory();
        Writer::open(shard)
    }
}
