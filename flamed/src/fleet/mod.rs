//! Many hosts' history in ClickHouse: shipping it, keeping it and summing it.

mod args;
mod binary;
mod database;
mod encode;
mod identity;
mod periods;
mod query;
mod retention;
mod server;
mod sink;
mod sql;
mod tables;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
pub use args::Args;
use database::Database;
pub use query::FleetAnswer;
pub use server::TooLarge;
use server::{LONGEST_STATEMENT, Server};

use crate::{
    history::Histories,
    ship::{
        Destination,
        http::Client,
        secret::{Headers, Secret},
    },
};
use flame_profile::Measure;
use flame_store::{Query, Start};

const DESTINATIONS: [(Measure, &str); 3] = [
    (Measure::Cpu, "clickhouse"),
    (Measure::Waits, "clickhouse-waits"),
    (Measure::Memory, "clickhouse-memory"),
];

const PASSWORD_ENV: &str = "FLAMED_CLICKHOUSE_PASSWORD";
const UPKEEP_PAUSE: Duration = Duration::from_hours(1);
const UPKEEP_RETRY: Duration = Duration::from_secs(30);

/// ClickHouse wants few, large inserts.
const WINDOWS_A_BATCH: u32 = 6;
const LONGEST_DEFAULT_INTERVAL: Duration = Duration::from_mins(1);

pub struct Fleet {
    servers: Vec<Server>,
    args: Args,
    /// Held during upkeep. ClickHouse 18 confirms a `CREATE` while another still makes that table.
    upkeep_turn: Mutex<()>,
}

impl Fleet {
    /// `None` unless one is configured. It sends nothing yet.
    pub fn new(args: &Args) -> Result<Option<Arc<Self>>> {
        if args.clickhouse.is_empty() {
            ensure!(
                !args.no_sampling,
                "with --no-sampling there is only the fleet to answer from; add --clickhouse"
            );
            return Ok(None);
        }
        ensure!(
            args.clickhouse.len() == 1 || args.clickhouse_cluster.is_some(),
            "several servers must be one cluster; name it with --clickhouse-cluster"
        );
        let file = args.clickhouse_password_file.as_deref();
        let password = Secret::load("--clickhouse-password-file", file, PASSWORD_ENV)?;
        let mut headers = Headers::default();
        (headers.add_basic(&args.clickhouse_user, password.as_ref()))
            .context("cannot use the password for ClickHouse")?;
        let ca = args.clickhouse_ca.as_deref();
        let server = |url| {
            Client::new(url, ca, headers.clone(), LONGEST_STATEMENT).map(|client| Server {
                client,
                reader: None,
            })
        };
        let mut servers = (args.clickhouse.iter().map(server)).collect::<Result<Vec<_>>>()?;
        // So that the hosts do not all go through the first.
        fastrand::shuffle(&mut servers);
        let args = args.clone();
        Ok(Some(Arc::new(Self {
            servers,
            args,
            upkeep_turn: Mutex::default(),
        })))
    }

    /// One for each history, so that none waits for another.
    pub fn destinations(
        self: &Arc<Self>,
        histories: &Histories,
        window: Duration,
        labels: &BTreeMap<String, String>,
    ) -> Vec<Destination> {
        let default = LONGEST_DEFAULT_INTERVAL.min(window * WINDOWS_A_BATCH);
        let destination = |(measure, name)| {
            let folder = histories.of(measure)?.lock().store().path().into();
            let sink = sink::ClickHouse::new(self.clone(), measure, folder, labels.clone());
            Some(Destination {
                name,
                measure,
                start: Start::Oldest,
                interval: self.args.clickhouse_interval.unwrap_or(default),
                sink: Box::new(sink),
            })
        };
        DESTINATIONS.into_iter().filter_map(destination).collect()
    }

    /// Makes the tables and drops old days, now and for as long as the daemon runs.
    pub fn start_upkeep(self: &Arc<Self>) -> Result<()> {
        let (fleet, mut is_failing) = (self.clone(), false);
        let mut wish = self.args.clickhouse_retention;
        thread::Builder::new()
            .name("upkeep".into())
            .spawn(move || {
                loop {
                    let each = Measure::ALL.map(|it| fleet.upkeep(it, &mut wish));
                    let done: Result<()> = each.into_iter().collect();
                    if let (Err(error), false) = (&done, is_failing) {
                        tracing::warn!("{error:#}");
                    }
                    is_failing = done.is_err();
                    thread::sleep(if is_failing {
                        UPKEEP_RETRY
                    } else {
                        UPKEEP_PAUSE
                    });
                }
            })?;
        Ok(())
    }

    /// It blocks, and fails rather than leave out a shard.
    pub fn answer(&self, query: &Query, measure: Measure) -> Result<FleetAnswer> {
        let mut database = match measure {
            Measure::Cpu => self.database(measure)?,
            // Every plain `diff` asks for these, and must not wait for tables that cannot be made.
            _ => self.on_any_server(|it| {
                Database::look_at(it, &self.args.clickhouse_database, measure)
            })?,
        };
        ensure!(
            database.is_ready() && self.has_its_cluster(&database),
            "ClickHouse has no tables for {} yet; start one flamed of this version as a \
             --clickhouse-user who may create tables",
            measure.noun()
        );
        database.server.reader.clone_from(&query.client);
        database.refuse_replicas()?;
        query::answer(&database, query)
    }

    /// Gives every server a measure's tables and the newest retention, and goes on past one that fails.
    /// A `wish` for another retention is granted once, or daemons that disagree would take turns.
    fn upkeep(&self, measure: Measure, wish: &mut Option<u32>) -> Result<()> {
        let _turn = self
            .upkeep_turn
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let name = &self.args.clickhouse_database;
        let look_at = |server| Database::look_at(server, name, measure);
        let databases = Vec::from_iter(self.servers.iter().map(look_at));
        let retentions = databases.iter().flatten().map(|it| it.retention);
        let newest = retentions.max().unwrap_or_default();
        let retention = newest.changed_to(match newest.is_set() {
            true => *wish,
            false => self.args.clickhouse_retention,
        });
        let each = (self.servers.iter().zip(databases)).map(|(server, database)| {
            database?.complete(self.args.clickhouse_cluster.as_ref(), retention)?;
            *wish = None;
            let database = look_at(server)?;
            retention::drop_old_days(&database).and(database.migrate())
        });
        Vec::from_iter(each).into_iter().collect()
    }

    /// On the first server that answers, with its tables made if any are missing.
    fn database(&self, measure: Measure) -> Result<Database> {
        let name = &self.args.clickhouse_database;
        self.on_any_server(|server| {
            let database = Database::look_at(server, name, measure)?;
            if database.is_ready() && self.has_its_cluster(&database) {
                return Ok(database);
            }
            let made = self.upkeep(measure, &mut None);
            let database = Database::look_at(server, name, measure)?;
            if !(database.is_ready() && self.has_its_cluster(&database)) {
                made?;
            }
            ensure!(
                database.is_ready(),
                "the sharded database {name} lacks a table; add --clickhouse-cluster to make it"
            );
            Ok(database)
        })
    }

    fn on_any_server(&self, open: impl Fn(&Server) -> Result<Database>) -> Result<Database> {
        let mut failure = anyhow!("no server is named; add --clickhouse");
        for server in &self.servers {
            match open(server) {
                Ok(database) => return Ok(database),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn has_its_cluster(&self, database: &Database) -> bool {
        self.args.clickhouse_cluster.is_none() || database.is_sharded()
    }
}
