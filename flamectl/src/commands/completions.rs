//! `flamectl completions`.

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will run the script
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<ExitCode> {
    // The generator panics on a write error, so it is given memory to write to.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "flamectl", &mut script);
    terminal::print(|output| output.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
