//! Profiles from files and standard input.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use flame_profile::formats::{self, ReadOptions};
use flame_profile::select::LabelFilter;
use flame_profile::{LabelsId, Profile};

use crate::terminal;

/// Reads `path`, or standard input without one.
pub fn read(
    path: Option<&Path>,
    options: &ReadOptions,
    filters: &[LabelFilter],
) -> Result<Profile> {
    let (name, loaded) = match path {
        Some(path) => (
            path.display().to_string(),
            formats::read(open(path)?, options),
        ),
        None => (
            "standard input".into(),
            formats::read(io::stdin().lock(), options),
        ),
    };
    let loaded = loaded.with_context(|| format!("cannot read {name}"))?;
    for warning in &loaded.warnings {
        terminal::warn(format_args!("{name}: {warning}"));
    }
    if let Some(LabelFilter { key, .. }) = filters.first()
        && loaded
            .profile
            .rows()
            .all(|row| row.labels == LabelsId::EMPTY)
    {
        bail!(
            "{name} has no labels, so it cannot be filtered by {key}; match its frames with --focus"
        );
    }
    Ok(loaded.profile)
}

fn open(path: &Path) -> Result<File> {
    let name = path.display();
    if path.is_dir() {
        bail!("{name} is a directory; name a profile in it");
    }
    File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            anyhow!("{name} is neither a file nor a time range such as 10:00, 15m or 10:00..10:30")
        }
        _ => anyhow!("cannot open {name}: {error}; check its path and permissions"),
    })
}
