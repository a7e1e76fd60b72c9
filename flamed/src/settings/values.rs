//! Reading the values of flags.

use std::time::Duration;

use bytesize::ByteSize;
use flame_profile::label;

const LONGEST_WINDOW: Duration = Duration::from_secs(600);
const LONGEST_RECORDING: Duration = Duration::from_hours(24);
const SHORTEST_RETENTION: Duration = Duration::from_secs(60);
const SMALLEST_STORE: ByteSize = ByteSize::mib(16);

pub fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|_| "write a duration such as 10s, 5m or 30d".into())
}

pub fn window(text: &str) -> Result<Duration, String> {
    let length = duration(text)?;
    let allowed = (Duration::from_secs(1)..=LONGEST_WINDOW).contains(&length);
    allowed
        .then_some(length)
        .ok_or("choose from 1s to 10m".into())
}

pub fn recording(text: &str) -> Result<Duration, String> {
    let length = duration(text)?;
    let allowed = (Duration::from_secs(1)..=LONGEST_RECORDING).contains(&length);
    allowed
        .then_some(length)
        .ok_or("choose from 1s to 24h".into())
}

pub fn address(text: &str) -> Result<String, String> {
    let parts = text.rsplit_once(':');
    let is_whole =
        parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    is_whole
        .then(|| text.into())
        .ok_or("write HOST:PORT, such as 127.0.0.1:7070, or 0.0.0.0:7070 for every network".into())
}

pub fn retention(text: &str) -> Result<Duration, String> {
    let age = duration(text)?;
    (age >= SHORTEST_RETENTION)
        .then_some(age)
        .ok_or("choose 1m or more".into())
}

pub fn max_size(text: &str) -> Result<u64, String> {
    let size: ByteSize = text
        .parse()
        .map_err(|_| "write a size such as 500MiB or 2GB")?;
    (size >= SMALLEST_STORE)
        .then_some(size.as_u64())
        .ok_or("choose 16MiB or more".into())
}

pub fn key_and_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        None | Some(("", _)) => Err("write KEY=VALUE, such as region=eu".into()),
        Some((key, _)) if label::SAMPLED.contains(&key) || key == label::IMPORT => {
            Err(format!("flamed sets {key} itself; choose another key"))
        }
        Some((key, value)) => Ok((key.into(), value.into())),
    }
}
