//! The fleet's database on one server: finding its tables, making them, and dropping old days.

use anyhow::{Result, ensure};

use super::{
    server::Server,
    sql::Name,
    tables::{TABLES, Table, VERSION},
};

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

/// As it was when it was looked at.
pub struct Database {
    pub server: Server,
    name: Name,
    tables: Vec<String>,
    pub retention: Retention,
    /// By the server's clock, so that no host's can drop the history of all.
    today: u32,
}

impl Database {
    /// Refuses one of a newer version.
    pub fn look_at(server: &Server, name: &Name) -> Result<Self> {
        let tables = format!("name FROM system.tables WHERE database = '{name}'");
        let mut database = Self {
            tables: server.all(&tables, &[])?,
            server: server.clone(),
            name: name.clone(),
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
        let (name, url) = (&self.name, &self.server.0.url);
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
        let has_all = |start| (TABLES.iter()).all(|it| self.has(&format!("{start}{}", it.name)));
        self.retention.is_set() && has_all("") && (!self.is_sharded() || has_all(ON_ALL_SHARDS))
    }

    /// The name under which `table` has the whole fleet's rows. The tables decide that, so a daemon
    /// that was not told of the cluster does not take one shard for all.
    pub fn table(&self, table: Table) -> String {
        let start = if self.is_sharded() { ON_ALL_SHARDS } else { "" };
        format!("`{}`.{start}{}", self.name, table.name)
    }

    /// The oldest that is kept.
    pub fn first_day(&self) -> u32 {
        self.today.saturating_sub(self.retention.days)
    }

    /// Makes what is missing, and nothing else, so a user who may only read and insert will do later.
    pub fn complete(&self, cluster: Option<&Name>, retention: Retention) -> Result<()> {
        let (name, server) = (&self.name, &self.server);
        if let Some(cluster) = cluster {
            let shards = format!("shard_num FROM system.clusters WHERE cluster = '{cluster}'");
            ensure!(
                !server.all::<u32>(&shards, &[])?.is_empty(),
                "ClickHouse at {} has no cluster {cluster}; give --clickhouse-cluster one of its \
                 remote_servers",
                server.0.url
            );
        }
        if self.tables.is_empty() {
            server.execute(&format!("CREATE DATABASE IF NOT EXISTS `{name}`"))?;
        }
        for table in TABLES {
            let (local, columns) = (table.name, table.columns);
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
            let row = format!("({serial}, {VERSION}, {days})");
            server.execute(&format!("INSERT INTO `{name}`.{VERSIONS} VALUES {row}"))?;
        }
        Ok(())
    }

    /// ClickHouse 18 has no TTL.
    pub fn drop_old_days(&self) -> Result<()> {
        let (name, first_day) = (&self.name, self.first_day());
        for table in TABLES.map(|table| table.name) {
            let days = format!(
                "toUInt32OrZero(partition) AS day FROM system.parts WHERE database = '{name}' \
                 AND table = '{table}' AND active AND day < {first_day} GROUP BY day"
            );
            for day in self.server.all::<u32>(&days, &[])? {
                let drop = format!("ALTER TABLE `{name}`.{table} DROP PARTITION {day}");
                self.server.execute(&drop)?;
            }
        }
        Ok(())
    }

    fn create(&self, table: &str, columns: &str, engine: &str) -> Result<()> {
        if self.has(table) {
            return Ok(());
        }
        let name = &self.name;
        self.server.execute(&format!(
            "CREATE TABLE IF NOT EXISTS `{name}`.{table} ({columns}) ENGINE = {engine}"
        ))
    }

    fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }

    pub fn is_sharded(&self) -> bool {
        (TABLES.iter()).any(|it| self.has(&format!("{ON_ALL_SHARDS}{}", it.name)))
    }
}
