//! Summing a closed shard by the minute and by the hour.

use std::{collections::BTreeMap, io, sync::Arc, time::Duration};

use flame_profile::Profile;

use super::{
    Folder, Shard, ShardError, Shelf, Store, Window, dictionary::Dictionary, export::Exporter,
    record::Record, sum::Sum, tables::Tables, value,
};
use crate::time::nanos;

/// One fineness of roll-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    file: &'static str,
    pub period: Duration,
    /// Up to this many rows stay as they are.
    pub detail: usize,
}

pub const MINUTES: Level = Level {
    file: "minutes",
    period: Duration::from_secs(60),
    detail: 2048,
};

pub const HOURS: Level = Level {
    file: "hours",
    period: Duration::from_secs(3600),
    detail: 16_384,
};

/// A shard to be rolled up. That takes a while, and needs no access to the store.
pub struct RollupJob {
    folder: Folder,
    shard: Arc<Shard>,
}

/// A roll-up that is on the disk, and that the store does not know of yet.
pub struct Rollup(Arc<Shard>);

impl Store {
    /// The closed shards that lack a roll-up, oldest first. Run them one at a time.
    pub fn rollup_jobs(&self) -> Vec<RollupJob> {
        let lacking = (self.closed_shards())
            .filter(|shard| shard.manifest().windows > 0 && self.rollup_of(shard).is_none());
        let job = |shard: &Arc<Shard>| RollupJob {
            folder: self.folder.clone(),
            shard: shard.clone(),
        };
        lacking.map(job).collect()
    }

    pub fn add_rollup(&mut self, Rollup(rollup): Rollup) {
        let place = (self.rollups).partition_point(|other| other.number() <= rollup.number());
        self.rollups.insert(place, rollup);
    }

    pub(super) fn rollup_of(&self, shard: &Shard) -> Option<&Arc<Shard>> {
        let first = (self.rollups).partition_point(|rollup| rollup.number() < shard.number());
        let same = self.rollups[first..].iter();
        same.take_while(|rollup| rollup.number() == shard.number())
            .find(|rollup| rollup.is_in_service())
    }
}

impl RollupJob {
    pub fn run(self) -> Result<Rollup, ShardError> {
        self.folder.disk().check_room_to_write()?;
        let manifest = self.shard.manifest();
        let mut builders = [MINUTES, HOURS].map(Builder::new);
        let tables = self.shard.read(manifest.windows, |tables, record| {
            for builder in &mut builders {
                builder.add(tables, record);
            }
        })?;
        let files = builders.into_iter().map(|builder| builder.finish(&tables));
        let (number, files) = (self.shard.number(), files.collect::<Result<_, _>>()?);
        let rollup = (self.folder).create_shard(Shelf::Rollups, number, manifest, files)?;
        Ok(Rollup(rollup))
    }
}

impl Level {
    /// Hands this level's records to `visit`, and returns the tables that they make.
    pub fn read(
        self,
        rollup: &Shard,
        mut visit: impl FnMut(&Tables, &Record),
    ) -> Result<Tables, ShardError> {
        rollup.read_file(self.file, |values| {
            let mut tables = Tables::default();
            for value in values {
                let mut record = value::decode(&value)?;
                tables.extend(&mut record)?;
                visit(&tables, &record);
            }
            Ok(tables)
        })
    }
}

struct Builder {
    level: Level,
    dictionary: Dictionary,
    open: Option<Sum>,
    values: Vec<io::Result<Vec<u8>>>,
}

impl Builder {
    fn new(level: Level) -> Self {
        Self {
            level,
            dictionary: Tables::default().into(),
            open: None,
            values: Vec::new(),
        }
    }

    /// Only windows that meet are summed, so gaps and steps of the clock stay where they were.
    fn add(&mut self, tables: &Tables, record: &Record) {
        let span = record.span();
        let [open_period, period] = [self.open.as_ref().map_or(span, |open| open.span), span]
            .map(|span| span.midpoint().div_euclid(nanos(self.level.period)));
        if open_period != period
            || (self.open.as_ref()).is_some_and(|open| open.span.end != span.start)
        {
            self.close(tables);
        }
        let open = self.open.get_or_insert_with(|| Sum::new(span));
        open.add(record, |_| true);
    }

    fn close(&mut self, tables: &Tables) {
        let Some(sum) = self.open.take() else { return };
        let mut profile = Profile::cpu();
        profile.duration = Some(sum.sampled);
        let is_shortened =
            Exporter::new(tables, &mut profile).add(&sum.rows, self.level.detail, None);
        let record = self.dictionary.record(&Window {
            span: sum.span,
            resolution: sum.resolution.max(self.level.period),
            profile,
            labels: BTreeMap::new(),
            stats: sum.stats,
        });
        self.values.push(value::encode(&Record {
            summed_windows: sum.windows,
            is_shortened,
            ..record
        }));
    }

    fn finish(mut self, tables: &Tables) -> io::Result<(&'static str, Vec<Vec<u8>>)> {
        self.close(tables);
        let values = self.values.into_iter().collect::<Result<_, _>>()?;
        Ok((self.level.file, values))
    }
}
