//! The config file. Each key is a flag, so both are checked by the same code.

use std::{
    any::TypeId,
    error::Error,
    ffi::OsString,
    fs::File,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail, ensure};
use clap::{Arg, ArgMatches, Command, CommandFactory, parser::ValueSource};
use flame_profile::text::decoded;
use toml::de::{DeTable, DeValue};

use super::Settings;

const LARGEST_FILE_BYTES: u64 = 1 << 20;
const NOT_IN_A_FILE: [&str; 5] = ["config", "help", "label", "version", "write-manual"];

/// The flags that the file stands for, less those that `given` has from a flag or the environment.
pub fn flags(path: &Path, given: &ArgMatches) -> Result<Vec<OsString>> {
    let text = read(path)?;
    let config = Config {
        path,
        text: &text,
        command: Settings::command(),
    };
    let table = DeTable::parse(&text).map_err(|error| {
        // The error's own text quotes the line, which may hold a secret.
        let span = error.span().unwrap_or_default();
        let key = config.key_on_line(&span).unwrap_or("this line");
        let problem = error.message();
        let advice = "write TOML, such as window = \"10s\"";
        anyhow!("{}: {key}: {problem}; {advice}", config.place(&span))
    })?;
    let mut entries = Vec::from_iter(table.get_ref());
    entries.sort_by_key(|(key, _)| key.span().start);

    let mut flags = Vec::new();
    for (key, value) in entries {
        let at_key = |error| anyhow!("{}: {}: {error}", config.place(&key.span()), key.get_ref());
        if let ("labels", Some(labels)) = (&**key.get_ref(), value.get_ref().as_table()) {
            for (key, value) in labels {
                let (place, key) = (config.place(&key.span()), key.get_ref());
                let flag = config.label(key, value.get_ref());
                flags.push(flag.map_err(|error| anyhow!("{place}: labels.{key}: {error}"))?);
            }
            continue;
        }
        let argument = config.argument(key.get_ref()).map_err(at_key)?;
        let flag = config.flag(argument, value.get_ref()).map_err(at_key)?;
        let source = given.value_source(argument.get_id().as_str());
        if source.is_none_or(|source| source == ValueSource::DefaultValue) {
            flags.push(flag);
        }
    }
    Ok(flags)
}

fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = File::open(path)
        .and_then(|file| decoded(file.take(LARGEST_FILE_BYTES + 1)).read_to_string(&mut text));
    let path = path.display();
    let bytes = read.map_err(|error| {
        anyhow!("cannot read {path}: {error}; give --config a TOML file in UTF-8")
    })?;
    ensure!(
        bytes as u64 <= LARGEST_FILE_BYTES,
        "{path} is over the limit of 1 MiB; give --config a TOML file"
    );
    Ok(text)
}

struct Config<'a> {
    path: &'a Path,
    text: &'a str,
    command: Command,
}

impl Config<'_> {
    fn arguments(&self) -> impl Iterator<Item = (&str, &Arg)> {
        let arguments = self.command.get_arguments();
        let named = arguments.filter_map(|argument| Some((argument.get_long()?, argument)));
        named.filter(|(name, _)| !NOT_IN_A_FILE.contains(name))
    }

    fn argument(&self, key: &str) -> Result<&Arg> {
        let found = self.arguments().find(|(name, _)| *name == key);
        found.map(|(_, argument)| argument).ok_or_else(|| {
            let spelled = key.to_lowercase().replace('_', "-");
            let names = Vec::from_iter(self.arguments().map(|(name, _)| name));
            if names.contains(&&*spelled) {
                return anyhow!("unknown key; write {spelled}");
            }
            let names = names.join(", ");
            anyhow!("unknown key; choose from {names}, and the table [labels]")
        })
    }

    fn flag(&self, argument: &Arg, value: &DeValue) -> Result<OsString> {
        let name = argument.get_long().unwrap_or_default();
        let mut value = OsString::from(text_of(value)?);
        let is_path = argument.get_value_parser().type_id() == TypeId::of::<PathBuf>();
        if is_path && name != "cgroup" && !value.is_empty() {
            value = self.path.with_file_name("").join(value).into();
        }
        self.checked(name, value)
    }

    fn label(&self, key: &str, value: &DeValue) -> Result<OsString> {
        ensure!(!key.contains('='), "choose a key without =");
        // A setting that is written below [labels] belongs to that table.
        ensure!(
            self.argument(key).is_err(),
            "this is a setting; move it above [labels]"
        );
        self.checked("label", format!("{key}={}", text_of(value)?).into())
    }

    fn checked(&self, name: &str, value: OsString) -> Result<OsString> {
        let mut flag = OsString::from(format!("--{name}="));
        flag.push(value);
        let command = self.command.clone().no_binary_name(true);
        let Err(error) = command.try_get_matches_from([&flag]) else {
            return Ok(flag);
        };
        let choices = error.get(clap::error::ContextKind::ValidValue);
        match (error.source(), choices.map(ToString::to_string)) {
            (Some(cause), _) => bail!("{cause}"),
            (None, Some(choices)) if !choices.is_empty() => bail!("choose from {choices}"),
            _ => bail!("give it a value, or remove it"),
        }
    }

    fn place(&self, span: &Range<usize>) -> String {
        format!("{}:{}", self.path.display(), self.line_index(span) + 1)
    }

    fn line_index(&self, span: &Range<usize>) -> usize {
        let before = self.text.bytes().take(span.start);
        before.filter(|byte| *byte == b'\n').count()
    }

    fn key_on_line(&self, span: &Range<usize>) -> Option<&str> {
        let line = self.text.lines().nth(self.line_index(span))?.trim_start();
        let word = line.split([' ', '\t', '=', ':']).next()?;
        self.argument(word).is_ok().then_some(word)
    }
}

fn text_of(value: &DeValue) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => {
            i128::from_str_radix(number.as_str(), number.radix())?.to_string()
        }
        DeValue::Float(number) => number.as_str().into(),
        DeValue::Boolean(switch) => switch.to_string(),
        other => bail!("found {}; write one value in quotes", other.type_str()),
    })
}
