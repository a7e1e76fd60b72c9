//! The flags of the fleet.

use std::{path::PathBuf, time::Duration};

use clap::ArgAction;

use super::sql::Name;
use crate::{settings::values::duration, ship::url::Url};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "fleet")]
#[command(next_help_heading = "Fleet")]
pub struct Args {
    /// Ship windows to this ClickHouse server, and answer --fleet from it; for a cluster, list its servers
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    pub clickhouse: Vec<Url>,
    /// Spread the tables over the shards of this cluster
    #[arg(long, value_name = "NAME")]
    pub clickhouse_cluster: Option<Name>,
    /// The fleet's database, which is made if it is missing
    #[arg(long, value_name = "NAME", default_value = "flamed")]
    pub clickhouse_database: Name,
    /// Log in as this user
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub clickhouse_user: String,
    /// Log in with the password in this file [default: the one in FLAMED_CLICKHOUSE_PASSWORD]
    #[arg(long, value_name = "FILE")]
    pub clickhouse_password_file: Option<PathBuf>,
    /// Trust this authority, in PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    pub clickhouse_ca: Option<PathBuf>,
    /// Set how long the whole fleet's history is kept, in whole days [default: as it is, at first 30d]
    #[arg(long, value_name = "DURATION", value_parser = days)]
    pub clickhouse_retention: Option<u32>,
    /// The pause between batches, from 1s to 1h [default: six windows, at most 1m]
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    pub clickhouse_interval: Option<Duration>,
    /// Only answer --fleet, which needs neither root nor a store
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value = "false")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub no_sampling: bool,
}

fn days(text: &str) -> Result<u32, String> {
    let days = duration(text)?.as_secs_f64() / 86_400.0;
    (days >= 1.0)
        .then_some(days.ceil() as u32)
        .ok_or("choose 1d or more".into())
}

fn interval(text: &str) -> Result<Duration, String> {
    let pause = duration(text)?;
    let allowed = Duration::from_secs(1)..=Duration::from_hours(1);
    (allowed.contains(&pause))
        .then_some(pause)
        .ok_or("choose from 1s to 1h".into())
}
