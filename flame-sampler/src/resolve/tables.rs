//! Which files have unwind tables loaded: built when first hit, and evicted by last use.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::Shortfall;
use crate::budget::TimeBudget;
use crate::kernel::{Arena, TableSlot};
use crate::parser::{Parser, Retry};
use crate::track::{FileKey, MappedFile};

/// Bounds the entries of tiny tables and of files that have none.
const MAX_FILES: usize = 16_384;
/// Programs whose tables do not fit together would evict each other's at every sample, and the
/// resolver would never catch up. So evicted tables get this long, then one part in so many.
const REBUILD_BURST: Duration = Duration::from_secs(3);
const REBUILD_SHARE: u32 = 20;
/// Smaller tables, such as libc's, have an account of their own that the large ones cannot spend.
const LARGE_TABLE_WORDS: usize = 1 << 18;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// A file that gave no table is walked by frame pointers.
    pub slot: Result<TableSlot, Retry>,
    pub last_used: Instant,
}

pub(super) struct Tables {
    arena: Arena,
    by_file: HashMap<FileKey, Entry>,
    /// Each with its account in `rebuilds`.
    evicted: HashMap<FileKey, u64>,
    rebuilds: TimeBudget,
}

impl Tables {
    pub fn new(arena: Arena) -> Self {
        Self {
            arena,
            by_file: HashMap::default(),
            evicted: HashMap::default(),
            rebuilds: TimeBudget::new(REBUILD_BURST, REBUILD_SHARE),
        }
    }

    /// What is known of a file without asking the parser.
    pub fn peek(&self, file: &MappedFile) -> Option<Entry> {
        self.by_file.get(&file.key).copied()
    }

    pub fn note_use(&mut self, file: &MappedFile, now: Instant) {
        if let Some(entry) = self.by_file.get_mut(&file.key) {
            entry.last_used = now;
        }
    }

    /// The table of `file`, which is built if need be.
    pub fn get(&mut self, file: &MappedFile, parser: &mut Parser) -> Option<&[u32]> {
        let is_current = |entry: &Entry| !entry.slot.is_err_and(Retry::is_due);
        let slot = match self.peek(file).filter(is_current) {
            Some(entry) => entry.slot,
            None if self.may_build(file) => self.build(file, parser),
            None => {
                Shortfall::UnwindTables.count_spent("the memory for unwind tables");
                return None;
            }
        };
        if matches!(slot, Err(Retry::AtOnce)) {
            return None;
        }
        let last_used = Instant::now();
        self.by_file.insert(file.key, Entry { slot, last_used });
        if self.by_file.len() > MAX_FILES {
            self.evict_oldest();
        }
        Some(self.arena.table(slot.ok()?))
    }

    fn may_build(&self, file: &MappedFile) -> bool {
        (self.evicted.get(&file.key)).is_none_or(|account| self.rebuilds.allows(*account))
    }

    fn build(&mut self, file: &MappedFile, parser: &mut Parser) -> Result<TableSlot, Retry> {
        let started = Instant::now();
        let table = parser.table(file);
        if let Some(account) = self.evicted.remove(&file.key) {
            self.rebuilds.charge(account, started.elapsed());
        }
        self.insert(file, &table?)
    }

    fn insert(&mut self, file: &MappedFile, table: &[u32]) -> Result<TableSlot, Retry> {
        if !self.arena.can_ever_hold(table) {
            Shortfall::UnwindTables.count();
            tracing::warn!("the unwind table of {:?} is too large to load", file.module);
            return Err(Retry::Never);
        }
        loop {
            match self.arena.insert(table) {
                Ok(Some(slot)) => return Ok(slot),
                Ok(None) => self.evict_oldest().ok_or(Retry::Never)?,
                Err(error) => {
                    Shortfall::UnwindTables.count();
                    tracing::warn!(
                        "no memory for the unwind table of {:?}: {error}",
                        file.module
                    );
                    return Err(Retry::after(0));
                }
            }
        }
    }

    fn evict_oldest(&mut self) -> Option<()> {
        let (&key, _) = self
            .by_file
            .iter()
            .min_by_key(|(_, entry)| entry.last_used)?;
        if let Ok(slot) = self.by_file.remove(&key)?.slot {
            if self.evicted.len() >= MAX_FILES {
                self.evicted.clear();
            }
            let is_large = self.arena.table(slot).len() > LARGE_TABLE_WORDS;
            self.evicted.insert(key, is_large.into());
            self.arena.evict(slot);
        }
        Some(())
    }
}
