//! Shipping batches of windows, so that each counts once and none lacks its stacks.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    mem,
    ops::Add,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};

use super::{
    Fleet,
    database::Database,
    encode::{Dictionary, Encoder, window_id},
    server::Settings as SqlSettings,
    sql,
    tables::{FRAMES, STACKS, TICKS_A_DAY, WINDOWS, tick},
};
use crate::{
    settings::Settings,
    ship::{Receipt, Retry, Sink},
    store::Entry,
    time::{Span, WallTime},
};

/// In the store's folder. Its number chooses the shard, and outlasts the host's name.
const ID_FILE: &str = "fleet-id";

/// A shard that is down holds up only its own hosts.
const ANY_SHARDS: SqlSettings = &[("skip_unavailable_shards", "1")];

pub struct ClickHouse {
    fleet: Arc<Fleet>,
    id_file: PathBuf,
    labels: std::collections::BTreeMap<String, String>,
    /// Absent at the start and after a failure, when it is not known what has arrived.
    link: Option<Link>,
}

struct Link {
    database: Database,
    store: u64,
    encoder: Encoder,
    dictionary: Dictionary,
    /// Whether the next batch may have arrived before.
    may_repeat: bool,
}

impl ClickHouse {
    pub fn new(fleet: Arc<Fleet>, settings: &Settings) -> Self {
        Self {
            fleet,
            id_file: settings.data_dir.join(ID_FILE),
            labels: settings.labels(),
            link: None,
        }
    }

    fn connect(&self) -> Result<Link> {
        let path = self.id_file.display();
        let store = store_id(&self.id_file).with_context(|| format!("cannot use {path}"))?;
        let host = rustix::system::uname().nodename().to_string_lossy().into();
        Ok(Link {
            database: self.fleet.database()?,
            store,
            encoder: Encoder::new(store, host, self.labels.clone()),
            dictionary: Dictionary::default(),
            may_repeat: true,
        })
    }
}

impl Sink for ClickHouse {
    fn send(&mut self, batch: &[Entry]) -> Result<Receipt, Retry> {
        let mut link = self.link.take().map_or_else(|| self.connect(), Ok)?;
        let receipt = link.send(batch)?;
        self.link = Some(link);
        Ok(receipt)
    }
}

impl Link {
    fn send(&mut self, batch: &[Entry]) -> Result<Receipt> {
        self.database.read_versions()?;
        let first_day = self.database.first_day();
        let is_too_old = |entry: &&Entry| tick_of(entry) / TICKS_A_DAY < first_day;
        let (expired, mut batch): (Vec<_>, Vec<_>) = batch.iter().partition(is_too_old);
        if self.may_repeat && !batch.is_empty() {
            let arrived = self.arrived(&batch)?;
            batch.retain(|entry| !arrived.contains(&window_id(entry)));
            self.may_repeat = !arrived.is_empty();
        }
        let stranded = self.leave_out_begun_minutes(&mut batch)?;
        if self.dictionary.is_full() || !self.has_dictionary()? {
            self.dictionary.forget();
        }
        let mut windows = Vec::new();
        for entry in batch {
            (self.encoder).encode(entry, &mut self.dictionary, &mut windows);
        }
        for (table, rows) in [
            (FRAMES, mem::take(&mut self.dictionary.frame_rows)),
            (STACKS, mem::take(&mut self.dictionary.stack_rows)),
            (WINDOWS, windows),
        ] {
            if !rows.is_empty() {
                let statement = table.insert_into(&self.database.table(table));
                self.database.server.insert(&statement, &rows)?;
            }
        }
        let complaint = if !expired.is_empty() {
            "windows older than the fleet's retention were left out; check this host's clock if \
             they are new"
        } else {
            "the rest of a minute was left out, as it was rolled up after its start was sent"
        };
        let refused_samples = stranded + expired.iter().copied().map(samples_of).sum::<u64>();
        Ok(Receipt {
            refused_samples,
            complaint: (!expired.is_empty() || stranded > 0).then(|| complaint.into()),
            ..Receipt::default()
        })
    }

    /// A daemon that has lost its cursor reads as minutes what it once sent as windows, which have
    /// other ids. Returns the samples of those minutes that have not arrived.
    fn leave_out_begun_minutes(&self, batch: &mut Vec<&Entry>) -> Result<u64> {
        let minutes = batch.iter().filter(|entry| entry.windows > 1);
        let Some(all) = minutes.map(|it| it.window.span).reduce(Span::hull) else {
            return Ok(0);
        };
        let (table, store) = (self.database.table(WINDOWS), self.store);
        let (first, last) = (tick(all.start), tick(all.end));
        let query = format!(
            "middle_ns, any(stats[1]) FROM {table} WHERE tick BETWEEN {first} AND {last} \
             AND store = {store} AND summed = 1 GROUP BY middle_ns"
        );
        let sent: Vec<(WallTime, u64)> = self.database.server.all(&query, ANY_SHARDS)?;
        let mut stranded = 0;
        batch.retain(|entry| {
            let Span { start, end } = entry.window.span;
            let is_part = |it: &&(WallTime, u64)| entry.windows > 1 && (start..end).contains(&it.0);
            let arrived = sent.iter().filter(is_part).map(|it| it.1).reduce(u64::add);
            stranded += arrived.map_or(0, |it| entry.window.stats.samples.saturating_sub(it));
            arrived.is_none()
        });
        Ok(stranded)
    }

    /// `FINAL` hides a repeat only on the shard of the first, and a shard may have been added since.
    fn arrived(&self, batch: &[&Entry]) -> Result<Vec<u64>> {
        let (windows, store) = (self.database.table(WINDOWS), self.store);
        let ticks = sql::set(batch.iter().map(|entry| tick_of(entry)));
        let ids = sql::set(batch.iter().map(|entry| window_id(entry)));
        let query =
            format!("id FROM {windows} WHERE tick IN {ticks} AND store = {store} AND id IN {ids}");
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

fn samples_of(entry: &Entry) -> u64 {
    entry.window.profile.total(0) as u64
}

fn tick_of(entry: &Entry) -> u32 {
    tick(entry.window.span.midpoint())
}

fn store_id(path: &Path) -> Result<u64> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        text => return (text?.trim().parse()).context("it holds no number; delete it"),
    }
    let mut bytes = [0; 8];
    let random = ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut bytes);
    random.ok().context("the kernel gave no random bytes")?;
    let (id, draft) = (u64::from_le_bytes(bytes), path.with_extension("new"));
    let mut file = File::create(&draft)?;
    writeln!(file, "{id}")?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    File::open(path.with_file_name("."))?.sync_all()?;
    Ok(id)
}
