//! Summing a closed shard by the minute and by the hour.

use std::{io, sync::Arc, time::Duration};

use flame_profile::{
    Profile,
    thin::{self, Budget},
};

use super::{
    Folder, Manifest, Shard, ShardError, Shelf, Store, Window, days,
    dictionary::Dictionary,
    export::Exporter,
    record::Record,
    scan::scan,
    sum::{Sum, Totals},
    tables::Tables,
    upgrade, value,
};
use crate::time::{Span, nanos};

/// One fineness of roll-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    file: &'static str,
    pub period: Duration,
    pub budget: Budget,
    /// That of zstd. Small values need little memory at a high one.
    compression: i32,
}

pub const MINUTES: Level = Level {
    file: "minutes",
    period: Duration::from_secs(60),
    budget: Budget::of_rows(2048),
    compression: 14,
};

pub const HOURS: Level = Level {
    file: "hours",
    period: Duration::from_secs(3600),
    budget: Budget {
        keeps_threads: false,
        ..Budget::of_rows(16_384)
    },
    compression: value::QUICK_COMPRESSION,
};

pub const DAYS: Level = Level {
    file: "days",
    period: Duration::from_secs(86_400),
    ..HOURS
};

/// A roll-up to be made. That takes a while, and needs no access to the store.
pub struct RollupJob {
    folder: Folder,
    input: Input,
}

enum Input {
    Windows(Arc<Shard>),
    /// The same, and the roll-up of format 1 that the new one replaces.
    WindowsAgain(Arc<Shard>, Arc<Shard>),
    RollupsOfADay(Vec<Arc<Shard>>),
}

/// A roll-up that is on the disk, and that the store may not know of yet.
pub struct Rollup(Shelf, Arc<Shard>);

impl Store {
    /// The roll-ups that are lacking, oldest first. Run them one at a time.
    pub fn rollup_jobs(&self) -> Vec<RollupJob> {
        let filled = (self.closed_shards()).filter(|shard| shard.manifest().windows > 0);
        let lacking = filled.filter_map(|shard| match self.rollup_of(shard) {
            None => Some(Input::Windows(shard.clone())),
            Some(rollup) => upgrade::is_of_format_1(rollup)
                .then(|| Input::WindowsAgain(shard.clone(), rollup.clone())),
        });
        let mut inputs: Vec<Input> = lacking.collect();
        if inputs.is_empty() {
            inputs.extend(self.unsummed_days().into_iter().map(Input::RollupsOfADay));
        }
        let job = |input| RollupJob {
            folder: self.folder.clone(),
            input,
        };
        inputs.into_iter().map(job).collect()
    }

    pub fn add_rollup(&mut self, Rollup(shelf, rollup): Rollup) {
        let shards = match shelf {
            Shelf::Days => &mut self.days,
            _ => &mut self.rollups,
        };
        let place = shards.partition_point(|other| other.number() <= rollup.number());
        if !shards.iter().any(|other| Arc::ptr_eq(other, &rollup)) {
            shards.insert(place, rollup);
        }
    }

    pub(super) fn rollup_of(&self, shard: &Shard) -> Option<&Arc<Shard>> {
        super::numbered(&self.rollups, shard.number())
    }
}

impl RollupJob {
    pub fn run(self) -> Result<Rollup, ShardError> {
        self.folder.disk().check_room_to_write()?;
        let (shelf, number, manifest, files) = match &self.input {
            Input::Windows(shard) => {
                let manifest = shard.manifest();
                let files = sum_windows(shard, manifest)?;
                (Shelf::Rollups, shard.number(), manifest, files)
            }
            Input::WindowsAgain(shard, rollup) => {
                upgrade::replace_files(rollup, sum_windows(shard, shard.manifest())?)?;
                return Ok(Rollup(Shelf::Rollups, rollup.clone()));
            }
            Input::RollupsOfADay(rollups) => {
                let manifest = rollups.iter().map(|rollup| rollup.manifest()).sum();
                (
                    Shelf::Days,
                    rollups[0].number(),
                    manifest,
                    vec![days::sum(rollups)?],
                )
            }
        };
        let rollup = self.folder.create_shard(shelf, number, manifest, files)?;
        Ok(Rollup(shelf, rollup))
    }
}

fn sum_windows(shard: &Shard, manifest: Manifest) -> Result<Vec<File>, ShardError> {
    let mut builders = [MINUTES, HOURS].map(Builder::new);
    let tables = shard.read(manifest, Span::ALL, |tables, record| {
        for builder in &mut builders {
            builder.add(tables, record);
        }
    })?;
    let files = builders.into_iter().map(|builder| builder.finish(&tables));
    Ok(files.collect::<Result<_, _>>()?)
}

impl Level {
    /// [`scan`]s this level's records.
    pub fn read(
        self,
        rollup: &Shard,
        range: Span,
        visit: impl FnMut(&Tables, &Record),
    ) -> Result<Tables, ShardError> {
        rollup.read_file(self.file, |values| {
            scan(values.into_iter().map(Ok), rollup.manifest(), range, visit)
        })
    }
}

/// A file's name and its values.
pub type File = (&'static str, Vec<Vec<u8>>);

pub struct Builder {
    level: Level,
    dictionary: Dictionary,
    open: Option<(Totals, Sum)>,
    values: Vec<io::Result<Vec<u8>>>,
}

impl Builder {
    pub fn new(level: Level) -> Self {
        Self {
            level,
            dictionary: Tables::default().into(),
            open: None,
            values: Vec::new(),
        }
    }

    /// Only records that meet are summed, so gaps and steps of the clock stay where they were.
    pub fn add(&mut self, tables: &Tables, record: &Record) {
        let (added, length) = (Totals::of(record), nanos(self.level.period));
        let period = |totals: &Totals| totals.span.midpoint().div_euclid(length);
        match &mut self.open {
            Some((open, sum))
                if open.span.end == added.span.start && period(open) == period(&added) =>
            {
                open.add(added);
                for row in record.rows.iter() {
                    sum.add(row);
                }
            }
            _ => {
                self.close(tables);
                self.open = Some((added, record.rows.iter().collect()));
            }
        }
    }

    fn close(&mut self, tables: &Tables) {
        if let Some((mut totals, mut sum)) = self.open.take() {
            totals.resolution = totals.resolution.max(self.level.period);
            sum.thin(tables, self.level.budget, totals.span);
            let record = renumbered(tables, totals, &sum, &mut self.dictionary);
            self.values
                .push(value::encode_at(self.level.compression, &record));
        }
    }

    pub fn finish(mut self, tables: &Tables) -> io::Result<File> {
        self.close(tables);
        let values = self.values.into_iter().collect::<Result<_, _>>()?;
        Ok((self.level.file, values))
    }
}

/// A sum as a record with the numbers of `dictionary`.
pub fn renumbered(
    tables: &Tables,
    totals: Totals,
    sum: &Sum,
    dictionary: &mut Dictionary,
) -> Record {
    let mut profile = Profile::new(thin::metrics());
    profile.duration = Some(totals.sampled);
    Exporter::new(tables, &mut profile, &[]).add(sum);
    let record = dictionary.record(&Window {
        span: totals.span,
        resolution: totals.resolution,
        profile,
        labels: tables.owned_labels(totals.idle_labels.unwrap_or(0)),
        stats: totals.stats,
    });
    Record {
        summed_windows: totals.windows,
        is_shortened: totals.is_shortened,
        idle_labels: totals.idle_labels.and(record.idle_labels),
        ..record
    }
}
