//! The flags that were typed, so that one which would have no effect can be refused.

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};

use crate::usage::Usage;

/// Each flag by its long name, with its value if it takes one. Defaults are not among them.
#[derive(Clone)]
pub struct Typed(Vec<(String, Option<String>)>);

impl Typed {
    pub fn of(command: &Command, matches: &ArgMatches) -> Self {
        let mut flags = Vec::new();
        for argument in command.get_arguments() {
            let id = argument.get_id().as_str();
            let (Some(name), Some(ValueSource::CommandLine)) =
                (argument.get_long(), matches.value_source(id))
            else {
                continue;
            };
            if argument.get_action().takes_values() {
                let values = matches.get_raw(id).into_iter().flatten();
                flags.extend(values.map(|it| (name.into(), Some(it.display().to_string()))));
            } else {
                flags.push((name.into(), None));
            }
        }
        Self(flags)
    }

    /// Only the flags of `T`.
    pub fn among<T: Args>(&self) -> Self {
        let command = T::augment_args(Command::new(""));
        let names = Vec::from_iter(command.get_arguments().filter_map(clap::Arg::get_long));
        self.only(&names)
    }

    /// Only the flags that one of `patterns` names, as `sort` or `sort=time`.
    pub fn only(&self, patterns: &[&str]) -> Self {
        self.filtered(patterns, true)
    }

    /// All other flags.
    pub fn except(&self, patterns: &[&str]) -> Self {
        self.filtered(patterns, false)
    }

    fn filtered(&self, patterns: &[&str], keeps_named: bool) -> Self {
        let is_named = |(name, value): &(String, Option<String>)| {
            patterns
                .iter()
                .any(|pattern| match pattern.split_once('=') {
                    Some(wanted) => wanted.0 == name && Some(wanted.1) == value.as_deref(),
                    None => pattern == name,
                })
        };
        let kept = self.0.iter().filter(|flag| is_named(flag) == keeps_named);
        Self(kept.cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each as `name` or `name=value`.
    pub fn words(&self) -> Vec<String> {
        let word = |(name, value): &(String, Option<String>)| match value {
            Some(value) => format!("{name}={value}"),
            None => name.clone(),
        };
        self.0.iter().map(word).collect()
    }

    /// Fails if there is any flag. `why` gives the cause and the next step.
    pub fn refuse(&self, why: &str) -> Result<()> {
        match self.0.first() {
            Some((name, _)) => bail!(Usage(format!("--{name} has no effect here, as {why}"))),
            None => Ok(()),
        }
    }

    pub fn refuse_if(&self, has_no_effect: bool, why: &str) -> Result<()> {
        if has_no_effect {
            self.refuse(why)
        } else {
            Ok(())
        }
    }
}
