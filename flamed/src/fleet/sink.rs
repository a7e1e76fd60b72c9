//! Shipping batches of windows, so that each counts once and none lacks its stacks.

use std::{collections::BTreeMap, mem, ops::Add, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use flame_profile::Measure;

use super::{
    Fleet,
    database::Database,
    encode::{Dictionary, Encoder, is_thinned, window_id},
    identity::Identity,
    server::Settings,
    sql,
    tables::{FRAMES, STACKS, TICKS_A_DAY, WINDOWS, tick, within},
};
use crate::{
    clock::Moment,
    ship::{Receipt, Retry, Sink, samples_of},
};
use flame_store::{Entry, Span, WallTime};

/// A link looks for clones after 1, 2, 4… batches, and then after each so many.
const BATCHES_A_LOOK: u32 = 64;
/// A link to tables of version 1 lasts for so many.
const BATCHES_OF_VERSION_1: u32 = 8;

/// A shard that is down holds up only its own hosts.
const ANY_SHARDS: Settings = &[("skip_unavailable_shards", "1")];

pub struct ClickHouse {
    fleet: Arc<Fleet>,
    measure: Measure,
    /// That of the measure's store.
    folder: PathBuf,
    labels: BTreeMap<String, String>,
    /// Absent at the start and after a failure, when it is not known what has arrived.
    link: Option<Link>,
}

struct Link {
    database: Database,
    identity: Identity,
    encoder: Encoder,
    dictionary: Dictionary,
    /// A window from before this may have arrived already.
    made: WallTime,
    /// How many it has sent.
    batches: u32,
    /// The time that the last of them covers, and the ids of its windows.
    last_batch: Option<(Span, Vec<u64>)>,
}

impl ClickHouse {
    pub fn new(
        fleet: Arc<Fleet>,
        measure: Measure,
        folder: PathBuf,
        labels: BTreeMap<String, String>,
    ) -> Self {
        Self {
            fleet,
            measure,
            folder,
            labels,
            link: None,
        }
    }

    fn connect(&self) -> Result<Link> {
        let identity = Identity::of(&self.folder)?;
        let host = crate::ship::http::host_name();
        Ok(Link {
            database: self.fleet.database(self.measure)?,
            identity,
            encoder: Encoder::new(self.measure, host, self.labels.clone()),
            dictionary: Dictionary::default(),
            made: Moment::now().wall,
            batches: 0,
            last_batch: None,
        })
    }
}

impl Sink for ClickHouse {
    fn send(&mut self, batch: &[Entry]) -> Result<Receipt, Retry> {
        let mut link = self.link.take().map_or_else(|| self.connect(), Ok)?;
        let receipt = link.send(batch)?;
        // Another daemon may have upgraded the tables by now.
        let is_outdated = !link.database.is_current() && link.batches >= BATCHES_OF_VERSION_1;
        self.link = Some(link).filter(|_| !is_outdated);
        Ok(receipt)
    }
}

impl Link {
    fn send(&mut self, batch: &[Entry]) -> Result<Receipt> {
        self.database.read_versions()?;
        let first_day = self.database.first_day();
        let is_too_old = |entry: &&Entry| tick_of(entry) / TICKS_A_DAY < first_day;
        let (expired, mut batch): (Vec<_>, Vec<_>) = batch.iter().partition(is_too_old);
        // The time of a minute may hold our own windows, from before it was rolled up.
        let spans = batch.iter().filter(|it| it.windows == 1);
        let sent = spans.map(|it| it.window.span).reduce(Span::hull);
        if let Some(last) = self.span_shared_with_a_clone()? {
            // This batch may have arrived too, without an answer.
            (self.identity).renew(sent.map_or(last, |it| it.hull(last)).end)?;
            self.dictionary.forget();
            tracing::info!("another host has this store's fleet-id, so it took a new one");
        }
        let sent = sent.map(|span| (span, batch.iter().map(|it| window_id(it)).collect()));
        let may_repeat = |it: &&Entry| self.batches == 0 || it.window.span.end <= self.made;
        if batch.iter().any(may_repeat) {
            let arrived = self.arrived(&batch)?;
            batch.retain(|entry| !arrived.contains(&window_id(entry)));
        }
        let stranded = self.leave_out_begun_minutes(&mut batch)?;
        if self.dictionary.is_full() || !self.has_dictionary()? {
            self.dictionary.forget();
        }
        self.dictionary.store = self.identity.number();
        let is_version_1 = !self.database.is_current();
        self.dictionary.is_version_1 = is_version_1;
        ensure!(
            !is_version_1 || !batch.iter().any(|it| is_thinned(it)),
            "the fleet's tables are of version 1, which has no place for thinned minutes; start \
             one flamed as a --clickhouse-user who may add columns"
        );
        let mut windows = Vec::new();
        for entry in batch {
            (self.encoder).encode(entry, &mut self.dictionary, &mut windows);
        }
        let Dictionary {
            frame_rows,
            stack_rows,
            ..
        } = &mut self.dictionary;
        for (table, rows) in [
            (FRAMES, mem::take(frame_rows)),
            (STACKS, mem::take(stack_rows)),
            (WINDOWS, windows),
        ] {
            if !rows.is_empty() {
                let statement = table.insert_into(&self.database.table(table), is_version_1);
                self.database.server.insert(&statement, &rows)?;
            }
        }
        (self.batches, self.last_batch) = (self.batches + 1, sent);
        let complaint = if !expired.is_empty() {
            "windows older than the fleet's retention were left out; check this host's clock if \
             they are new"
        } else {
            "the rest of a minute was left out, as it was rolled up after its start was sent"
        };
        let measure = self.database.measure;
        let refused_samples = stranded
            + expired
                .iter()
                .map(|it| samples_of(it, measure))
                .sum::<u64>();
        Ok(Receipt {
            refused_samples,
            complaint: (!expired.is_empty() || stranded > 0).then(|| complaint.into()),
            ..Receipt::default()
        })
    }

    /// The time of our last windows, if others lie among them under our number, as when hosts start
    /// from one image.
    fn span_shared_with_a_clone(&self) -> Result<Option<Span>> {
        let is_due = self.batches.is_power_of_two() || self.batches.is_multiple_of(BATCHES_A_LOOK);
        let Some((span, ids)) = self.last_batch.as_ref().filter(|_| is_due) else {
            return Ok(None);
        };
        let (table, store) = (self.database.table(WINDOWS), self.identity.number());
        let (time, ids) = (within(*span), sql::set(ids.iter().copied()));
        let query =
            format!("id FROM {table} WHERE {time} AND store = {store} AND id NOT IN {ids} LIMIT 1");
        let others: Vec<u64> = self.database.server.all(&query, ANY_SHARDS)?;
        Ok((!others.is_empty()).then_some(*span))
    }

    /// A daemon that has lost its cursor reads as minutes what it once sent as windows, which have
    /// other ids. Returns the samples of those minutes that have not arrived.
    fn leave_out_begun_minutes(&self, batch: &mut Vec<&Entry>) -> Result<u64> {
        let minutes = batch.iter().filter(|entry| entry.windows > 1);
        let Some(all) = minutes.map(|it| it.window.span).reduce(Span::hull) else {
            return Ok(0);
        };
        let own = (self.identity.numbers.iter())
            .map(|(number, until)| format!("(store = {number} AND middle_ns < {until})"));
        let (table, own) = (
            self.database.table(WINDOWS),
            Vec::from_iter(own).join(" OR "),
        );
        let (first, last) = (tick(all.start), tick(all.end));
        let query = format!(
            "middle_ns, any(stats[1]) FROM {table} WHERE tick BETWEEN {first} AND {last} \
             AND ({own}) AND summed = 1 GROUP BY middle_ns"
        );
        let sent: Vec<(WallTime, u64)> = self.database.server.all(&query, ANY_SHARDS)?;
        let mut stranded = 0;
        batch.retain(|entry| {
            let Span { start, end } = entry.window.span;
            let is_part = |it: &&(WallTime, u64)| entry.windows > 1 && (start..end).contains(&it.0);
            let arrived = sent.iter().filter(is_part).map(|it| it.1).reduce(u64::add);
            // More than the minute holds is a clone's, so none of ours is known to be there.
            let samples = entry.window.stats.samples;
            stranded += arrived.map_or(0, |it| samples.checked_sub(it).unwrap_or(samples));
            arrived.is_none()
        });
        Ok(stranded)
    }

    /// `FINAL` hides a repeat only under the number and on the shard of the first, which can change.
    fn arrived(&self, batch: &[&Entry]) -> Result<Vec<u64>> {
        let windows = self.database.table(WINDOWS);
        let stores = sql::set(self.identity.numbers.iter().map(|(number, _)| *number));
        let ticks = sql::set(batch.iter().map(|entry| tick_of(entry)));
        let ids = sql::set(batch.iter().map(|entry| window_id(entry)));
        let query = format!(
            "id FROM {windows} WHERE tick IN {ticks} AND store IN {stores} AND id IN {ids}"
        );
        self.database.server.all(&query, ANY_SHARDS)
    }

    /// Another daemon may have made a dropped table anew, so that no insert fails.
    fn has_dictionary(&self) -> Result<bool> {
        let Some((hour, id)) = self.dictionary.witness() else {
            return Ok(true);
        };
        for (table, part) in [(FRAMES, ""), (STACKS, "AND rare = 1")] {
            let table = self.database.table(table);
            let query = format!("id FROM {table} WHERE hour = {hour} {part} AND id = {id}");
            let found: Vec<u64> = self.database.server.all(&query, ANY_SHARDS)?;
            if found.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn tick_of(entry: &Entry) -> u32 {
    tick(entry.window.span.midpoint())
}
