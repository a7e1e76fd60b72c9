//! Sending windows to a backend that is already there.

mod delivery;
mod origin;
mod otlp;
mod outcome;
mod pyroscope;
mod relabel;

use std::{collections::BTreeMap, io::Write, time::Duration};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};

use self::{delivery::Delivery, otlp::Otlp, pyroscope::Pyroscope};
use crate::ship::Destination;
use flame_store::Start;

const CALL_TIME_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, clap::Args)]
#[group(id = "export")]
pub struct Args {
    #[command(flatten)]
    otlp: otlp::Args,
    #[command(flatten)]
    pyroscope: pyroscope::Args,
}

/// Those that are configured, for a daemon with such windows and labels.
pub fn destinations(
    args: &Args,
    window: Duration,
    labels: &BTreeMap<String, String>,
) -> Result<Vec<Destination>> {
    let otlp = Otlp::new(&args.otlp)?;
    let pyroscope = Pyroscope::new(&args.pyroscope, labels)?;
    let destination = |name, sink| Destination {
        name,
        measure: flame_profile::Measure::Cpu,
        start: Start::Now,
        interval: window.min(LONGEST_INTERVAL),
        sink,
    };
    let all = [
        otlp.map(|it| destination("otlp", Box::new(Delivery::to(it, labels.clone())))),
        pyroscope.map(|it| destination("pyroscope", Box::new(Delivery::to(it, labels.clone())))),
    ];
    Ok(all.into_iter().flatten().collect())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let compressed = encoder.write_all(bytes).and_then(|()| encoder.finish());
    compressed.expect("a vector takes every write")
}
