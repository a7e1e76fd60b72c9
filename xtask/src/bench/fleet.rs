//! A diff over a simulated fleet.

use anyhow::{Result, bail};

pub fn run() -> Result<()> {
    bail!("this benchmark is not written yet")
}
