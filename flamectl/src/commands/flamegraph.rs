//! `flamectl flamegraph`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;

pub use super::collapse::Conversion as Args;
use crate::daemon::Address;
use crate::output::Format;

pub fn run(args: Args, address: &Address) -> Result<ExitCode> {
    let default_stem = io::stdout().is_terminal().then_some("flame");
    args.run(Format::Svg, default_stem, address)
}
