//! The command line.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use bytesize::ByteSize;
use flame_profile::label;

const LONGEST_WINDOW: Duration = Duration::from_secs(600);
const SHORTEST_RETENTION: Duration = Duration::from_secs(60);
const SMALLEST_STORE: ByteSize = ByteSize::mib(16);

const SAMPLED_LABELS: [&str; 8] = [
    label::PID,
    label::COMM,
    label::THREAD,
    label::UID,
    label::CGROUP,
    label::UNIT,
    label::CONTAINER,
    label::POD,
];

/// Samples the stacks of every process all the time, and keeps the history for flamectl.
#[derive(Clone, Debug, clap::Parser)]
#[command(version)]
pub struct Settings {
    /// Keep the history in this folder
    #[arg(long, value_name = "DIR", default_value = "/var/lib/flamed")]
    pub data_dir: PathBuf,
    /// Answer gRPC calls on this Unix socket
    #[arg(long, value_name = "PATH", env = flame_proto::SOCKET_ENV, default_value = flame_proto::DEFAULT_SOCKET)]
    pub socket: PathBuf,
    /// Samples a second on each busy CPU
    #[arg(long, default_value_t = 19, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub hz: u32,
    /// Sum samples over windows this long, from 1s to 10m
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = window)]
    pub window: Duration,
    /// Delete history older than this
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = retention)]
    pub retention: Duration,
    /// Delete the oldest history when the store is larger than this
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = max_size)]
    pub max_size: u64,
    /// Sample only this cgroup and those below it
    #[arg(long, value_name = "PATH")]
    pub cgroup: Option<PathBuf>,
    /// Add a label to every sample; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = key_and_value)]
    labels: Vec<(String, String)>,
    /// Name inlined functions, files and lines from debug information; takes more memory
    #[arg(long)]
    pub source_lines: bool,
}

impl Settings {
    /// The last value of each key.
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.labels.iter().cloned().collect()
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|_| "write a duration such as 10s, 5m or 30d".into())
}

fn window(text: &str) -> Result<Duration, String> {
    let length = duration(text)?;
    let allowed = (Duration::from_secs(1)..=LONGEST_WINDOW).contains(&length);
    allowed
        .then_some(length)
        .ok_or("choose from 1s to 10m".into())
}

fn retention(text: &str) -> Result<Duration, String> {
    let age = duration(text)?;
    (age >= SHORTEST_RETENTION)
        .then_some(age)
        .ok_or("choose 1m or more".into())
}

fn max_size(text: &str) -> Result<u64, String> {
    let size: ByteSize = text
        .parse()
        .map_err(|_| "write a size such as 500MiB or 2GB")?;
    (size >= SMALLEST_STORE)
        .then_some(size.as_u64())
        .ok_or("choose 16MiB or more".into())
}

fn key_and_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        None | Some(("", _)) => Err("write KEY=VALUE, such as region=eu".into()),
        Some((key, _)) if SAMPLED_LABELS.contains(&key) => {
            Err(format!("flamed sets {key} itself; choose another key"))
        }
        Some((key, value)) => Ok((key.into(), value.into())),
    }
}
