//! The fleet's database on one server: finding its tables, and making them.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use flame_profile::Measure;

use super::{
    server::Server,
    sql::Name,
    tables::{
        OLDEST_WRITER, OUTLINES, TABLES, TICKS_A_DAY, Table, VERSION, WINDOWS, each_of, tick,
    },
};
use crate::clock::Moment;

/// Has a row for each version and retention that was set; the last `serial` counts.
const VERSIONS: &str = "versions";
/// Starts the name of the table that reaches one of ours on every shard.
const ON_ALL_SHARDS: &str = "all_";
const DEFAULT_RETENTION_DAYS: u32 = 30;

/// A row of `versions`. Of two, on one server or on several, the greater counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Retention {
    serial: u64,
    days: u32,
}

impl Retention {
    pub fn is_set(self) -> bool {
        self.serial > 0
    }

    /// By the earlier of two clocks, so that no wrong one can drop the history of all.
    fn first_day(self, todays: [u32; 2]) -> u32 {
        todays[0].min(todays[1]).saturating_sub(self.days)
    }

    /// What follows this one when a daemon wishes for so many days.
    pub fn changed_to(self, days: Option<u32>) -> Self {
        let (serial, days) = match days {
            Some(days) if days != self.days => (self.serial + 2, days),
            // It yields to a daemon that sets the retention at the same moment.
            None if !self.is_set() => (1, DEFAULT_RETENTION_DAYS),
            _ => return self,
        };
        Self { serial, days }
    }
}

/// The tables of one measure, as they were when they were looked at.
pub struct Database {
    pub server: Server,
    pub name: Name,
    pub measure: Measure,
    /// By name, the statement that would make each.
    tables: BTreeMap<String, String>,
    pub retention: Retention,
    /// By the server's clock.
    today: u32,
}

impl Database {
    /// Refuses one of a newer version.
    pub fn look_at(server: &Server, name: &Name, measure: Measure) -> Result<Self> {
        let tables =
            format!("name, create_table_query FROM system.tables WHERE database = '{name}'");
        let mut database = Self {
            tables: BTreeMap::from_iter(server.all::<(_, _)>(&tables, &[])?),
            server: server.clone(),
            name: name.clone(),
            measure,
            retention: Retention::default(),
            today: 0,
        };
        database.read_versions()?;
        Ok(database)
    }

    pub fn read_versions(&mut self) -> Result<()> {
        if !self.has(VERSIONS) {
            return Ok(());
        }
        let (name, url) = (&self.name, &self.server.client.url);
        // Every version keeps this column, whatever it does to the others.
        let versions = format!("version FROM `{name}`.{VERSIONS}");
        let version = self.server.all::<u32>(&versions, &[])?.into_iter().max();
        let version = version.unwrap_or(VERSION);
        ensure!(
            version <= VERSION,
            "the database {name} at {url} has version {version}, and this flamed knows only \
             {VERSION}; upgrade flamed"
        );
        let last = format!(
            "serial, retention_days, toUInt32(intDiv(toUInt32(now()), 86400)) \
             FROM `{name}`.{VERSIONS} ORDER BY serial DESC, retention_days DESC LIMIT 1"
        );
        let last = self.server.all(&last, &[])?.pop();
        (self.retention.serial, self.retention.days, self.today) = last.unwrap_or_default();
        Ok(())
    }

    pub fn is_ready(&self) -> bool {
        let has_all = |start| (TABLES.iter()).all(|it| self.has(&self.name_of(start, *it)));
        self.retention.is_set() && has_all("") && (!self.is_sharded() || has_all(ON_ALL_SHARDS))
    }

    /// The name under which `table` has the whole fleet's rows. The tables decide that, so a daemon
    /// that was not told of the cluster does not take one shard for all.
    pub fn table(&self, table: Table) -> String {
        let start = if self.is_sharded() { ON_ALL_SHARDS } else { "" };
        format!("`{}`.{}", self.name, self.name_of(start, table))
    }

    /// The oldest that is kept.
    pub fn first_day(&self) -> u32 {
        let own_today = tick(Moment::now().wall) / TICKS_A_DAY;
        self.retention.first_day([self.today, own_today])
    }

    /// Makes what is missing, and nothing else, so a user who may only read and insert will do later.
    pub fn complete(&self, cluster: Option<&Name>, retention: Retention) -> Result<()> {
        let (name, server) = (&self.name, &self.server);
        if let Some(cluster) = cluster.filter(|_| !self.is_ready() || !self.is_sharded()) {
            self.check_cluster(cluster)?;
        }
        if self.tables.is_empty() {
            server.execute(&format!("CREATE DATABASE IF NOT EXISTS `{name}`"), &[])?;
        }
        for table in TABLES {
            let local = &table.name_for(self.measure);
            let unused = if local == WINDOWS.name { OUTLINES } else { "" };
            let columns = [table.columns, unused, table.added]
                .into_iter()
                .flat_map(each_of);
            let columns = &Vec::from_iter(columns).join(", ");
            let Table {
                day, key, granule, ..
            } = table;
            if let Some(cluster) = cluster {
                let engine = format!("Distributed('{cluster}', '{name}', '{local}', store)");
                self.create(&format!("{ON_ALL_SHARDS}{local}"), columns, &engine)?;
            }
            let engine = format!(
                "ReplacingMergeTree PARTITION BY {day} ORDER BY ({key}) \
                 SETTINGS index_granularity = {granule}"
            );
            self.create(local, columns, &engine)?;
        }
        let columns = "serial UInt64, version UInt32, retention_days UInt32";
        self.create(VERSIONS, columns, "MergeTree ORDER BY serial")?;
        if retention > self.retention {
            let Retention { serial, days } = retention;
            let row = format!("({serial}, {OLDEST_WRITER}, {days})");
            server.execute(
                &format!("INSERT INTO `{name}`.{VERSIONS} VALUES {row}"),
                &[],
            )?;
        }
        Ok(())
    }

    /// Gives tables of version 1 the columns of version 2. Until then, they get rows of version 1.
    pub fn migrate(&self) -> Result<()> {
        for (name, table) in self.tables_of_version_1() {
            let added = Vec::from_iter(each_of(table.added).map(|it| format!("ADD COLUMN {it}")));
            let alter = format!("ALTER TABLE `{}`.{name} {}", self.name, added.join(", "));
            self.server.execute(&alter, &[])?;
        }
        Ok(())
    }

    pub fn is_current(&self) -> bool {
        self.tables_of_version_1().next().is_none()
    }

    fn tables_of_version_1(&self) -> impl Iterator<Item = (String, Table)> {
        let names = |start| TABLES.map(|table| (self.name_of(start, table), table));
        let is_old = |(name, table): &(String, Table)| {
            let first_added = table.added.split_once(' ').map(|(column, _)| column);
            let made = self.tables.get(name).and_then(|it| it.split_once('('));
            (made.zip(first_added)).is_some_and(|((_, columns), added)| {
                !columns.split([' ', '`']).any(|word| word == added)
            })
        };
        ["", ON_ALL_SHARDS]
            .into_iter()
            .flat_map(names)
            .filter(is_old)
    }

    /// The cluster's definition can change after the tables are made.
    pub fn refuse_replicas(&self) -> Result<()> {
        let made = self.tables.get(&self.name_of(ON_ALL_SHARDS, WINDOWS));
        let cluster = made.and_then(|it| it.split_once("Distributed('")?.1.split('\'').next());
        let cluster = cluster.and_then(|it| it.parse().ok());
        cluster.map_or(Ok(()), |cluster| self.check_cluster(&cluster))
    }

    fn check_cluster(&self, cluster: &Name) -> Result<()> {
        let (server, url) = (&self.server, &self.server.client.url);
        let replicas = format!("replica_num FROM system.clusters WHERE cluster = '{cluster}'");
        match server.all::<u32>(&replicas, &[])?.into_iter().max() {
            Some(1) => Ok(()),
            Some(replicas) => bail!(
                "the cluster {cluster} of ClickHouse at {url} has a shard with {replicas} replicas, \
                 of which each would lack some windows; give each shard one replica in remote_servers"
            ),
            None => bail!(
                "ClickHouse at {url} has no cluster {cluster}; give --clickhouse-cluster one of its \
                 remote_servers"
            ),
        }
    }

    fn create(&self, table: &str, columns: &str, engine: &str) -> Result<()> {
        if self.has(table) {
            return Ok(());
        }
        let name = &self.name;
        self.server.execute(
            &format!("CREATE TABLE IF NOT EXISTS `{name}`.{table} ({columns}) ENGINE = {engine}"),
            &[],
        )
    }

    fn has(&self, table: &str) -> bool {
        self.tables.contains_key(table)
    }

    fn name_of(&self, start: &str, table: Table) -> String {
        format!("{start}{}", table.name_for(self.measure))
    }

    /// The tables of any measure tell, as those of this one may be missing.
    pub fn is_sharded(&self) -> bool {
        let mut names =
            (Measure::ALL.iter()).flat_map(|&it| TABLES.map(|table| table.name_for(it)));
        names.any(|name| self.has(&format!("{ON_ALL_SHARDS}{name}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_ahead_drops_no_day() {
        let retention = Retention::default().changed_to(Some(30));
        for todays in [[1000, 1000], [1400, 1000], [1000, 1400]] {
            assert_eq!(retention.first_day(todays), 970);
        }
    }
}
