//! Filters as flags, which is how the command line, the page and the shown command all hold them.

use anyhow::{Result, anyhow};
use clap::Parser;
use flame_render::svg::Options;

use crate::daemon::Address;
use crate::output::PictureArgs;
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

#[derive(Parser)]
struct Picture {
    #[command(flatten)]
    picture: PictureArgs,
}

pub fn parse(filters: &[String]) -> Result<(SourceArgs, ViewChoice, Typed)> {
    let (Filters { input, shown }, typed) = parse_as(filters)?;
    let mut shown = ViewChoice::from(shown);
    input.narrow(&mut shown);
    Ok((input, shown, typed))
}

/// The options of a download, and whether it is to hold source. No file that they name is read.
pub fn parse_picture(flags: &[String]) -> Result<(Options, bool)> {
    let (Picture { picture }, typed) = parse_as(flags)?;
    Ok((picture.into(), !typed.only(&["with-source"]).is_empty()))
}

fn parse_as<Parsed: Parser>(flags: &[String]) -> Result<(Parsed, Typed)> {
    let arguments = flags.iter().map(|flag| format!("--{flag}"));
    let mut parser = (Parsed::command().no_binary_name(true))
        .args_override_self(true)
        .disable_help_flag(true);
    let matches = parser
        .try_get_matches_from_mut(arguments)
        .map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default();
            anyhow!("{}", cause.trim_start_matches("error: ").trim_end())
        })?;
    Ok((
        Parsed::from_arg_matches(&matches)?,
        Typed::of(&parser, &matches),
    ))
}
