//! Filters as flags, which is how the command line, the page and the shown command all hold them.

use anyhow::{Result, anyhow};
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::daemon::Address;
use crate::source::SourceArgs;
use crate::typed::Typed;
use crate::view::{ViewArgs, ViewChoice};

/// The flags that were typed, each as `name` or `name=value`.
pub struct Flags {
    pub filters: Vec<String>,
    /// Those that say how to reach the daemon.
    pub address: Vec<String>,
}

impl Flags {
    pub fn new(typed: &Typed) -> Self {
        Self {
            filters: typed.among::<Filters>().words(),
            address: typed.among::<Address>().words(),
        }
    }
}

#[derive(Parser)]
pub struct Filters {
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    shown: ViewArgs,
}

pub fn parse(filters: &[String]) -> Result<(SourceArgs, ViewChoice, Typed)> {
    let arguments = filters.iter().map(|filter| format!("--{filter}"));
    let mut parser = (Filters::command().no_binary_name(true))
        .args_override_self(true)
        .disable_help_flag(true);
    let matches = parser
        .try_get_matches_from_mut(arguments)
        .map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default();
            anyhow!("{}", cause.trim_start_matches("error: ").trim_end())
        })?;
    let Filters { input, shown } = Filters::from_arg_matches(&matches)?;
    let mut shown = ViewChoice::from(shown);
    input.narrow(&mut shown);
    Ok((input, shown, Typed::of(&parser, &matches)))
}

/// A shell command of `words` and then `flags`.
pub fn command_line<'a>(words: &[&str], flags: impl Iterator<Item = &'a String>) -> String {
    let flags = flags.map(|flag| match flag.split_once('=') {
        Some((name, value)) => format!("--{name}={}", shell_words::quote(value)),
        None => format!("--{flag}"),
    });
    Vec::from_iter([shell_words::join(words)].into_iter().chain(flags)).join(" ")
}
