//! Sending windows to a backend that is already there.

use anyhow::Result;

use crate::{settings::Settings, ship::Destination};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "export")]
pub struct Args {}

/// Those that are configured.
pub fn destinations(_settings: &Settings) -> Result<Vec<Destination>> {
    Ok(Vec::new())
}
