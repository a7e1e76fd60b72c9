//! Summing the roll-ups of a day, so that a week is read from a few files.

use std::sync::Arc;

use super::{
    Shard, ShardError, Store,
    dictionary::Dictionary,
    numbered,
    rollup::{self, Builder, DAYS, HOURS},
    sum::Totals,
    tables::Tables,
};
use crate::time::{Span, nanos};

impl Store {
    /// The roll-ups of each day that lacks its sum. The newest day may still grow, and the oldest
    /// is the next to shrink.
    pub(super) fn unsummed_days(&self) -> Vec<Vec<Arc<Shard>>> {
        let day =
            |rollup: &Shard| Some(rollup.manifest().span?.start.div_euclid(nanos(DAYS.period)));
        let rollups: Vec<_> = super::in_service(&self.rollups).cloned().collect();
        let mut days = rollups.chunk_by(|a, b| day(a) == day(b));
        days.next_back();
        (days.skip(1))
            .filter(|day| day.len() > 1 && numbered(&self.days, day[0].number()).is_none())
            .map(<[_]>::to_vec)
            .collect()
    }

    /// A day goes with the first roll-up that it sums.
    pub(super) fn delete_stale_days(&self) {
        for day in super::in_service(&self.days).filter(|day| self.rollup_of(day).is_none()) {
            day.delete();
        }
    }
}

pub fn sum(rollups: &[Arc<Shard>]) -> Result<rollup::File, ShardError> {
    // The hours become the records of one shard, which is then summed as any other.
    let (mut dictionary, mut joined) = (Dictionary::from(Tables::default()), Tables::default());
    let mut builder = Builder::new(DAYS);
    for rollup in rollups {
        HOURS.read(rollup, Span::ALL, |tables, hour| {
            let (totals, sum) = (Totals::of(hour), hour.rows.iter().collect());
            let mut hour = rollup::renumbered(tables, totals, &sum, &mut dictionary);
            joined.extend(&mut hour).expect("a new record is sound");
            builder.add(&joined, &hour);
        })?;
    }
    Ok(builder.finish(&joined)?)
}
