//! Summing a closed shard by the minute and by the hour.

use std::{io, time::Duration};

use flame_profile::{
    Profile,
    thin::{self, Budget},
};

use super::{
    Shard, ShardError, Window,
    dictionary::Dictionary,
    export::Exporter,
    pack::{self, Packer},
    record::Record,
    scan::scan,
    sum::{Sum, Totals},
    tables::Tables,
};
use crate::time::{Span, nanos};

/// One fineness of roll-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    file: &'static str,
    pub period: Duration,
    pub budget: Budget,
}

pub const MINUTES: Level = Level {
    file: "minutes",
    period: Duration::from_secs(60),
    budget: Budget::of_rows(1600),
};

pub const HOURS: Level = Level {
    file: "hours",
    period: Duration::from_secs(3600),
    budget: Budget {
        keeps_threads: false,
        ..Budget::of_rows(16_384)
    },
};

pub const DAYS: Level = Level {
    file: "days",
    period: Duration::from_secs(86_400),
    ..HOURS
};

impl Level {
    /// [`scan`]s this level's records.
    pub fn read(
        self,
        rollup: &Shard,
        range: Span,
        visit: impl FnMut(&Tables, &Record),
    ) -> Result<Tables, ShardError> {
        rollup.read_file(self.file, |values| {
            let records = pack::records(values.into_iter().map(Ok));
            scan(records, rollup.manifest(), range, visit)
        })
    }
}

/// A file's name and its values.
pub type File = (&'static str, Vec<Vec<u8>>);

pub struct Builder {
    level: Level,
    dictionary: Dictionary,
    open: Option<(Totals, Sum)>,
    packer: Packer,
}

impl Builder {
    pub fn new(level: Level) -> Self {
        Self {
            level,
            dictionary: Tables::default().into(),
            open: None,
            packer: Packer::default(),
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
            self.packer.push(record);
        }
    }

    pub fn finish(mut self, tables: &Tables) -> io::Result<File> {
        self.close(tables);
        Ok((self.level.file, self.packer.finish()?))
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
