//! Profiles from files and standard input.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use flame_profile::formats::{self, Loaded, ReadError, ReadOptions};
use flame_profile::select::LabelFilter;
use flame_profile::{LabelsId, Metric, Profile, label};

use super::progress::Progress;
use super::{Input, metrics};
use crate::terminal;

/// How files are read, and how much is said about it.
pub struct Reading {
    pub options: ReadOptions,
    pub is_quiet: bool,
    pub is_verbose: bool,
    /// Reads as the `stackcollapse` scripts do: the format's own weight is the first column, and
    /// a file of no bytes has no stacks and is no error.
    pub folds: bool,
}

/// Reads `path`, or standard input without one.
pub fn read(path: Option<&Path>, reading: &Reading, filters: &[LabelFilter]) -> Result<Input> {
    let name = path.map_or("standard input".into(), |path| path.display().to_string());
    let file = match path {
        Some(path) => open(path)?,
        None => io::stdin().as_fd().try_clone_to_owned()?.into(),
    };
    // Standard input need not be at its start, and the files of /proc have no size.
    let metadata = file
        .metadata()
        .ok()
        .filter(|it| it.is_file() && it.len() > 0);
    let mut options = reading.options.clone();
    options.written = metadata.as_ref().and_then(|it| it.modified().ok());
    let size = metadata.filter(|_| path.is_some()).map(|it| it.len());
    let mut input = Progress::new(file, size, !reading.is_quiet);
    let outcome = match size {
        Some(_) => formats::read_file(&mut input, &options),
        None => formats::read(&mut input, &options),
    };
    let bytes = input.finish();
    let warn = |warning: &dyn std::fmt::Display| {
        if !reading.is_quiet {
            terminal::warn(format_args!("{name}: {warning}"));
        }
    };
    let Loaded {
        mut profile,
        warnings,
        folding_metric,
        format,
        ..
    } = match outcome {
        Err(error @ ReadError::Empty) if bytes == 0 && reading.folds => {
            warn(&error);
            return Ok(Input {
                profile: Profile::new(vec![Metric::unstated()]),
                format: reading.options.format,
                coverage: None,
            });
        }
        outcome => outcome.with_context(|| format!("cannot read {name}"))?,
    };
    for warning in &warnings {
        warn(warning);
    }
    if reading.is_verbose {
        let totals = metrics::totals(&profile);
        terminal::note(format_args!("{name}: read as {}: {totals}", format.name()));
    }
    check_filters(&name, &profile, filters)?;
    if reading.folds && folding_metric != 0 {
        let mut columns: Vec<_> = profile.metrics().iter().cloned().enumerate().collect();
        columns[..=folding_metric].rotate_right(1);
        profile.keep_columns(columns);
    }
    Ok(Input {
        profile,
        format: Some(format),
        coverage: None,
    })
}

fn check_filters(name: &str, profile: &Profile, filters: &[LabelFilter]) -> Result<()> {
    let has = |key| (profile.rows()).any(|row| profile.label(row.labels, key).is_some());
    let Some(LabelFilter { key, .. }) = filters.iter().find(|filter| !has(&filter.key)) else {
        return Ok(());
    };
    if profile.rows().all(|row| row.labels == LabelsId::EMPTY) {
        bail!(
            "{name} has no labels, so it cannot be filtered by {key}; match its frames with --focus"
        );
    }
    if key == label::PID && has(label::TID) {
        bail!(
            "{name} has thread ids and no process ids; write it with `perf script -F +pid`, \
             or keep one thread with --label tid=N"
        );
    }
    bail!("{name} has no label {key}; leave that filter out");
}

fn open(path: &Path) -> Result<File> {
    let name = path.display();
    if path.is_dir() {
        if path.extension().is_some_and(|it| it == "trace") || path.join("form.template").exists() {
            bail!(
                "{name} is an Instruments .trace bundle, which is not read; convert it with \
                 `xctrace export --input {name} --xpath '//table[@schema=\"time-profile\"]'`"
            );
        }
        bail!("{name} is a directory; name a profile in it");
    }
    File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound if path.to_str().is_some_and(|it| !it.contains('/')) => anyhow!(
            "{name} is neither a file nor a time range such as 10:00, 15m or 10:00..10:30; \
             for a service, give --service {}",
            shell_words::quote(&name.to_string())
        ),
        ErrorKind::NotFound => {
            anyhow!("{name} is neither a file nor a time range such as 10:00, 15m or 10:00..10:30")
        }
        _ => anyhow!("cannot open {name}: {error}; check its path and permissions"),
    })
}
