//! `flamectl flamegraph`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;

use crate::daemon::Address;
use crate::output::{Format, OutputArgs};
use crate::source::{self, Source, SourceArgs};

#[derive(clap::Args)]
#[command(after_help = source::HELP)]
pub struct Args {
    /// Files or time ranges, which are added up [default: standard input]
    #[arg(value_name = "SOURCE")]
    sources: Vec<Source>,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, address: &Address) -> Result<ExitCode> {
    let default_stem = io::stdout().is_terminal().then_some("flame");
    let mut output = args.output.prepare(Format::Svg, default_stem)?;
    args.input.narrow(&mut output.lens);
    output.write(
        &args
            .input
            .loader(address, &output.lens)
            .sum(&args.sources)?,
    )?;
    Ok(ExitCode::SUCCESS)
}
