//! Reading windows in the order of writing, from a place that outlives the daemon.

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use flame_profile::{Profile, thin};

use super::{
    Shard, ShardError, Store, Window,
    export::Exporter,
    in_service, numbered,
    position::{Position, Saved},
    record::Record,
    rollup::MINUTES,
    sum::Totals,
    tables::Tables,
};
use crate::time::Span;

const FOLDER: &str = "cursors";

/// A batch takes no more records once it has this many windows, or rows and stacks.
const BATCH_WINDOWS: u64 = 60;
const BATCH_ENTRIES: usize = 100_000;

/// Where a cursor begins that has no file yet.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    Oldest,
    Now,
}

/// A window, or a minute of them where only the roll-up is left. Reading it again gives the same.
pub struct Entry {
    /// With `position`, it tells the entry from every other of this store.
    pub shard: u64,
    pub position: u64,
    /// How many windows it sums.
    pub windows: u64,
    pub is_shortened: bool,
    /// The daemon's labels of that time, if it has no rows. Format 1 did not keep them.
    pub idle_labels: Option<BTreeMap<String, String>>,
    /// Its rows have the daemon's labels of that time, and their variances if they were thinned.
    pub window: Window,
}

/// What the store and a cursor both know of it.
#[derive(Clone, Default)]
pub struct Mark(Arc<Mutex<(Position, u64)>>);

impl Mark {
    fn place_and_losses(&self) -> MutexGuard<'_, (Position, u64)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn place(&self) -> Position {
        self.place_and_losses().0
    }

    /// The windows that were deleted, damaged or skipped before they were read, since the daemon started.
    pub fn lost_windows(&self) -> u64 {
        self.place_and_losses().1
    }
}

pub struct Cursor {
    path: PathBuf,
    mark: Mark,
    saved: Option<Position>,
    /// The shard or roll-up that the place is in.
    source: Option<Arc<Shard>>,
    /// Of this shard, with the entries of so many of its windows.
    tables: (u64, u64, Tables),
}

impl Store {
    /// The cursor of this name, where it was left.
    pub fn cursor(&mut self, name: &str, start: Start) -> io::Result<Cursor> {
        let path = self.path().join(FOLDER).join(name);
        let saved = Position::read(&path)?;
        let (oldest, newest) = (self.periods().pop_first(), self.periods().pop_last());
        let first = match (start, oldest, newest) {
            (Start::Oldest, Some((shard, _)), _) => self.start_of(shard),
            (Start::Now, _, Some((shard, window))) => Position {
                window,
                ..self.start_of(shard)
            },
            _ => Position::default(),
        };
        let place_and_losses = match saved {
            Saved::At(place) => (place, 0),
            Saved::Missing => (first, 0),
            // Any of those that it skips may have been waiting.
            Saved::Damaged => (
                first,
                self.windows_from(Position::default()) - self.windows_from(first),
            ),
        };
        let mark = Mark(Arc::new(Mutex::new(place_and_losses)));
        self.marks.push(mark.clone());
        let mut cursor = Cursor {
            path,
            mark,
            saved: None,
            source: None,
            tables: Default::default(),
        };
        cursor.save();
        Ok(cursor)
    }

    /// Takes a cursor to the next shard that has something for it.
    pub fn aim(&self, cursor: &mut Cursor) {
        let (place, lost) = &mut *cursor.mark.place_and_losses();
        cursor.source = None;
        for (&number, &windows) in self.periods().range(place.shard..) {
            if number > place.shard {
                *place = self.start_of(number);
            }
            let whole = numbered(&self.shards, number).filter(|_| !place.is_in_rollup);
            let source = whole.or(numbered(&self.rollups, number));
            if whole.is_none() && (!place.is_in_rollup || source.is_none()) {
                // A batch may have arrived without an answer, and must not come again as minutes.
                let skipped = source.map_or(u64::MAX, |_| BATCH_WINDOWS);
                let skipped = skipped.min(windows.saturating_sub(place.window));
                (place.window, place.is_in_rollup) = (place.window + skipped, true);
                *lost += skipped;
            }
            if place.window < windows {
                cursor.source = source.cloned();
                return;
            }
        }
    }

    /// How many stored windows a cursor has yet to pass.
    pub fn backlog(&self, mark: &Mark) -> u64 {
        self.windows_from(mark.place())
    }

    /// Runs `delete`, and counts for each cursor the windows that it will now never read.
    pub(super) fn count_unread(&mut self, delete: impl FnOnce(&mut Self)) {
        let places = self.marks.iter().map(Mark::place);
        let before = Vec::from_iter(places.map(|place| (place, self.windows_from(place))));
        delete(self);
        for (mark, (place, before)) in self.marks.iter().zip(before) {
            mark.place_and_losses().1 += before.saturating_sub(self.windows_from(place));
        }
    }

    /// Whether a cursor is among the windows of this shard, and so cannot change to its roll-up.
    pub(super) fn is_being_read(&self, shard: &Shard) -> bool {
        let mut places = self.marks.iter().map(Mark::place);
        places.any(|place| place.shard == shard.number() && !place.is_in_rollup)
    }

    fn windows_from(&self, place: Position) -> u64 {
        let periods = self.periods();
        let unread = periods.range(place.shard..).map(|(&number, &windows)| {
            windows.saturating_sub(if number == place.shard {
                place.window
            } else {
                0
            })
        });
        unread.sum()
    }

    /// The number of each shard with its count of windows, damaged or not.
    fn periods(&self) -> BTreeMap<u64, u64> {
        let all = self.shards.iter().chain(in_service(&self.rollups));
        all.map(|shard| (shard.number(), shard.manifest().windows))
            .collect()
    }

    fn start_of(&self, shard: u64) -> Position {
        Position {
            shard,
            window: 0,
            is_in_rollup: numbered(&self.shards, shard).is_none(),
        }
    }
}

impl Cursor {
    pub fn mark(&self) -> Mark {
        self.mark.clone()
    }

    /// The next entries of the shard that it was [aimed](Store::aim) at. It stays where it is.
    pub fn read(&mut self) -> Result<Vec<Entry>, ShardError> {
        let Some(source) = self.source.clone() else {
            return Ok(Vec::new());
        };
        self.save();
        let mut batch = Batch::from(self.mark.place());
        if batch.start.is_in_rollup {
            MINUTES.read(&source, Span::ALL, |tables, record| {
                batch.offer(tables, record);
            })?;
            let first = batch
                .entries
                .first()
                .map_or(batch.position, |it| it.position);
            let (place, lost) = &mut *self.mark.place_and_losses();
            *lost += first.saturating_sub(place.window);
            place.window = place.window.max(first);
            return Ok(batch.entries);
        }
        let (shard, known, mut tables) = std::mem::take(&mut self.tables);
        if shard == source.number() && known <= batch.start.window {
            batch.position = known;
        } else {
            tables = Tables::default();
        }
        source.read_on(batch.position, &mut tables, |tables, record| {
            batch.offer(tables, record);
            !batch.is_full()
        })?;
        self.tables = (source.number(), batch.position, tables);
        Ok(batch.entries)
    }

    /// Moves past an entry that has arrived.
    pub fn pass(&mut self, entry: &Entry) {
        self.mark.place_and_losses().0.window = entry.position + entry.windows;
        self.save();
    }

    /// If this fails, a restart only repeats some entries.
    fn save(&mut self) {
        let place = self.mark.place();
        if self.saved != Some(place) {
            match place.write(&self.path) {
                Ok(()) => self.saved = Some(place),
                Err(error) => tracing::warn!("cannot write {}: {error}", self.path.display()),
            }
        }
    }
}

/// Takes the records from a place on, until it is full.
struct Batch {
    start: Position,
    /// Of the record that is offered next.
    position: u64,
    entries: Vec<Entry>,
    windows: u64,
    size: usize,
}

impl From<Position> for Batch {
    fn from(start: Position) -> Self {
        Self {
            start,
            position: 0,
            entries: Vec::new(),
            windows: 0,
            size: 0,
        }
    }
}

impl Batch {
    fn offer(&mut self, tables: &Tables, record: &Record) {
        let (position, totals) = (self.position, Totals::of(record));
        self.position += totals.windows;
        if position < self.start.window || self.is_full() {
            return;
        }
        let mut profile = match record.rows.are_thinned() {
            true => Profile::new(thin::metrics()),
            false => Profile::cpu(),
        };
        profile.duration = Some(totals.sampled);
        let sum = record.rows.iter().collect();
        Exporter::new(tables, &mut profile, &[]).add(&sum);
        self.windows += totals.windows;
        self.size += profile.rows().len() + profile.stack_count();
        self.entries.push(Entry {
            shard: self.start.shard,
            position,
            windows: totals.windows,
            is_shortened: totals.is_shortened,
            idle_labels: totals.idle_labels.map(|set| tables.owned_labels(set)),
            window: Window {
                span: totals.span,
                resolution: totals.resolution,
                profile,
                labels: BTreeMap::new(),
                stats: totals.stats,
            },
        });
    }

    fn is_full(&self) -> bool {
        self.windows >= BATCH_WINDOWS || self.size >= BATCH_ENTRIES
    }
}
