//! Which files have unwind tables loaded: built when first hit, and evicted by last use.

use std::time::Instant;

use foldhash::HashMap;

use crate::Shortfall;
use crate::kernel::{Arena, TableSlot};
use crate::parser::{Parser, RETRY_AFTER};
use crate::track::{FileKey, MappedFile};

/// Bounds the entries of tiny tables and of files that have none.
const MAX_FILES: usize = 16_384;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// `None` for a file that is walked by frame pointers, because it gave no table.
    pub slot: Option<TableSlot>,
    pub last_used: Instant,
    parsed: Instant,
}

pub(super) struct Tables {
    arena: Arena,
    by_file: HashMap<FileKey, Entry>,
}

impl Tables {
    pub fn new(arena: Arena) -> Self {
        Self {
            arena,
            by_file: HashMap::default(),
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
        let is_current =
            |entry: &Entry| entry.slot.is_some() || entry.parsed.elapsed() < RETRY_AFTER;
        let (slot, parsed) = match self.peek(file).filter(is_current) {
            Some(entry) => (entry.slot, entry.parsed),
            None => (
                parser
                    .table(file)
                    .and_then(|table| self.insert(file, &table)),
                Instant::now(),
            ),
        };
        self.by_file.insert(
            file.key,
            Entry {
                slot,
                last_used: Instant::now(),
                parsed,
            },
        );
        if self.by_file.len() > MAX_FILES {
            self.evict_oldest();
        }
        Some(self.arena.table(slot?))
    }

    fn insert(&mut self, file: &MappedFile, table: &[u32]) -> Option<TableSlot> {
        if !self.arena.can_ever_hold(table) {
            Shortfall::UnwindTables.count();
            tracing::warn!("the unwind table of {:?} is too large to load", file.module);
            return None;
        }
        loop {
            match self.arena.insert(table) {
                Some(slot) => return Some(slot),
                None => self.evict_oldest()?,
            }
        }
    }

    fn evict_oldest(&mut self) -> Option<()> {
        let (&key, _) = self
            .by_file
            .iter()
            .min_by_key(|(_, entry)| entry.last_used)?;
        if let Some(slot) = self.by_file.remove(&key)?.slot {
            self.arena.evict(slot);
        }
        Some(())
    }
}
