//! `flamectl collapse`.

use std::process::ExitCode;

use anyhow::Result;

use crate::daemon::Address;
use crate::output::{Format, OutputArgs};
use crate::source::{self, PID_AT_ROOT, Source, SourceArgs};

#[derive(clap::Args)]
#[command(after_help = source::HELP, mut_arg("pid", pid_may_stand_alone))]
pub struct Args {
    /// Files or time ranges, which are added up [default: standard input]
    #[arg(value_name = "SOURCE")]
    sources: Vec<Source>,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    output: OutputArgs,
}

fn pid_may_stand_alone(pid: clap::Arg) -> clap::Arg {
    pid.num_args(0..=1)
        .require_equals(true)
        .default_missing_value(PID_AT_ROOT)
        .help("Alone, add the process id to the root; as --pid=N, keep only that process")
}

pub fn run(args: Args, address: &Address) -> Result<ExitCode> {
    let mut output = args.output.prepare(Format::Folded, None)?;
    args.input.narrow(&mut output.lens);
    output.write(
        &args
            .input
            .loader(address, &output.lens)
            .sum(&args.sources)?,
    )?;
    Ok(ExitCode::SUCCESS)
}
