//! Records, draws and compares profiles, and queries flamed.

mod commands;
mod daemon;
mod findings;
mod output;
mod source;
mod source_code;
mod suggest;
mod terminal;
mod time;
mod typed;
mod usage;
mod verdicts;
mod view;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use commands::{
    changes, collapse, completions, diff, diff_folded, flamegraph, import, status, top, ui,
};
use typed::Typed;

/// Records, draws and compares profiles, and queries flamed.
#[derive(Parser)]
#[command(name = "flamectl", version, after_help = source::HELP)]
struct Cli {
    #[command(flatten)]
    address: daemon::Address,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Sample a process, a cgroup, a command or everything, starting now
    #[cfg(feature = "record")]
    Record(commands::record::Args),
    /// Name the service and the function whose cost changed from A to B
    Diff(diff::Args),
    /// Find when services changed, and why
    Changes(changes::Args),
    /// List functions by self and total weight
    Top(top::Args),
    /// Show a function's source lines with their weights, or with their change from A to B
    Source(commands::source::Args),
    /// Draw a flame graph
    Flamegraph(flamegraph::Args),
    /// Print folded stacks
    Collapse(collapse::Args),
    /// Print each stack with its weight in A and in B
    DiffFolded(diff_folded::Args),
    /// Browse the history, or a file, in a web page
    Ui(ui::Args),
    /// Put profiles from elsewhere into the daemon's store
    Import(import::Args),
    /// Show the daemon's health, cost and stack quality
    Status(status::Args),
    /// Check what this host lacks for sampling, and say how to mend it
    #[cfg(feature = "record")]
    Doctor,
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write the man pages and shell completions below a folder
    #[command(hide = true)]
    WriteManual { share: PathBuf },
}

fn main() -> ExitCode {
    #[cfg(feature = "record")]
    flame_sampler::run_helper_if_requested();
    let mut parser = Cli::command();
    let matches = parser.get_matches_mut();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (name, matches) = matches.subcommand().expect("clap requires a command");
    let command = parser.find_subcommand(name).expect("clap has matched it");
    run(cli, &Typed::of(command, matches)).unwrap_or_else(|error| {
        terminal::note(format_args!("error: {error:#}"));
        usage::exit_code(&error)
    })
}

fn run(Cli { address, command }: Cli, typed: &Typed) -> anyhow::Result<ExitCode> {
    (typed.among::<daemon::Address>().except(&["socket"])).refuse_if(
        !address.is_remote(),
        "it is for a daemon on TCP; add --connect HOST:PORT, or leave it out",
    )?;
    match command {
        #[cfg(feature = "record")]
        Command::Record(args) => commands::record::run(args, &address, typed),
        Command::Diff(args) => diff::run(args, &address, typed),
        Command::Changes(args) => changes::run(args, &address, typed),
        Command::Import(args) => import::run(args, &address, typed),
        Command::Top(args) => top::run(args, &address, typed),
        Command::Source(args) => commands::source::run(args, &address, typed),
        Command::Flamegraph(args) => flamegraph::run(args, &address, typed),
        Command::Collapse(args) => collapse::run(args, &address, typed),
        Command::DiffFolded(args) => diff_folded::run(args, &address, typed),
        Command::Ui(args) => ui::run(args, &address, typed),
        Command::Status(args) => status::run(args, &address),
        #[cfg(feature = "record")]
        Command::Doctor => commands::doctor::run(&address),
        Command::Completions(args) => {
            (typed.only(&["connect"])).refuse("no daemon is asked; leave it out")?;
            completions::run(args, Cli::command())
        }
        Command::WriteManual { share } => flame_manual::write(Cli::command(), 1, &share)
            .map(|()| ExitCode::SUCCESS)
            .map_err(Into::into),
    }
}
