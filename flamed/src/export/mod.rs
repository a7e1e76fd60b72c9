//! Sending windows to a backend that is already there.

mod delivery;
mod origin;
mod otlp;
mod outcome;
mod pyroscope;
mod relabel;
mod symbols;

use std::{io::Write, time::Duration};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};

use self::{
    delivery::{Backend, Delivery},
    otlp::Otlp,
    pyroscope::Pyroscope,
};
use crate::{settings::Settings, ship::Destination, store::Start};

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

/// Those that are configured.
pub fn destinations(settings: &Settings) -> Result<Vec<Destination>> {
    let otlp = Otlp::new(&settings.export.otlp)?;
    let pyroscope = Pyroscope::new(&settings.export.pyroscope, &settings.labels())?;
    let all = [
        otlp.map(|it| destination("otlp", it, settings)),
        pyroscope.map(|it| destination("pyroscope", it, settings)),
    ];
    Ok(all.into_iter().flatten().collect())
}

fn destination(name: &'static str, backend: impl Backend, settings: &Settings) -> Destination {
    Destination {
        name,
        start: Start::Now,
        interval: settings.window.min(LONGEST_INTERVAL),
        sink: Box::new(Delivery::to(backend, settings.labels())),
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let compressed = encoder.write_all(bytes).and_then(|()| encoder.finish());
    compressed.expect("a vector takes every write")
}
