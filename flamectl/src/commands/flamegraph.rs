//! `flamectl flamegraph`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;

pub use super::collapse::Conversion as Args;
use crate::daemon::Address;
use crate::output::Format;
use crate::typed::Typed;

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    let default_stem = io::stdout().is_terminal().then_some("flame");
    args.run(Format::Svg, default_stem, address, typed)
}
