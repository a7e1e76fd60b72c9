//! Filters as flags, which is how the command line, the page and the shown command all hold them.

use anyhow::{Result, anyhow};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches, Parser};

use crate::daemon::Address;
use crate::lens::{Lens, LensArgs};
use crate::source::SourceArgs;

/// The flags that were typed, each as `name` or `name=value`.
pub struct Flags {
    pub filters: Vec<String>,
    /// Those that say how to reach the daemon.
    pub address: Vec<String>,
}

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
#[command(disable_help_flag = true)]
struct Filters {
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    lens: LensArgs,
}

pub fn parse(filters: &[String]) -> Result<(SourceArgs, Lens)> {
    let arguments = filters.iter().map(|filter| format!("--{filter}"));
    let Filters { input, lens } = Filters::try_parse_from(arguments).map_err(|error| {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default();
        anyhow!("{}", cause.trim_start_matches("error: ").trim_end())
    })?;
    let mut lens = Lens::from(lens);
    input.narrow(&mut lens);
    Ok((input, lens))
}

/// A shell command of `words` and then `flags`.
pub fn command_line<'a>(words: &[&str], flags: impl Iterator<Item = &'a String>) -> String {
    let flags = flags.map(|flag| match flag.split_once('=') {
        Some((name, value)) => format!("--{name}={}", shell_words::quote(value)),
        None => format!("--{flag}"),
    });
    Vec::from_iter([shell_words::join(words)].into_iter().chain(flags)).join(" ")
}

/// The flags of `T` that `matches` got from the command line.
fn typed<T: Args>(matches: &ArgMatches) -> Vec<String> {
    let mut flags = Vec::new();
    for argument in T::augment_args(Command::new("")).get_arguments() {
        let id = argument.get_id().as_str();
        let (Some(name), Some(ValueSource::CommandLine)) =
            (argument.get_long(), matches.value_source(id))
        else {
            continue;
        };
        if argument.get_action().takes_values() {
            let values = matches.get_raw(id).into_iter().flatten();
            flags.extend(values.map(|value| format!("{name}={}", value.display())));
        } else {
            flags.push(name.into());
        }
    }
    flags
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            filters: [typed::<SourceArgs>(matches), typed::<LensArgs>(matches)].concat(),
            address: typed::<Address>(matches),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        LensArgs::augment_args(SourceArgs::augment_args(command))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
