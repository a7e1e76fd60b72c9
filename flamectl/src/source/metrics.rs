//! Bringing sources of different formats to the same value columns.

use anyhow::{Result, bail};
use flame_profile::{Metric, Profile, Unit};

use crate::lens::Lens;
use crate::terminal;

/// Adds `next` to `sum`, which keeps only the columns that both have.
pub fn add(sum: &mut Profile, next: Profile, lens: &Lens) -> Result<()> {
    let is_blank = |profile: &Profile| profile.is_empty() && profile.duration.is_none();
    if is_blank(&next) {
        return Ok(());
    }
    if is_blank(sum) {
        *sum = next;
        return Ok(());
    }
    let shown = &sum.metrics()[lens.view(sum)?.metric];
    if !next.metrics().contains(shown) {
        let name = &shown.name;
        bail!("not every source measures `{name}`; choose a --metric that all have");
    }
    let all_timed = sum.duration.is_some() && next.duration.is_some();
    sum.keep_columns(shared(sum, &next));
    sum.merge(&next);
    sum.duration = sum.duration.filter(|_| all_timed);
    Ok(())
}

/// Makes the first column of `before` one that `after` has too.
pub fn align(before: &mut Profile, after: &mut Profile) {
    let (Some(first), Some(other)) = (before.metrics().first(), after.metrics().first()) else {
        return;
    };
    if after.metrics().contains(first) {
        return;
    }
    let columns = shared(before, after);
    if !columns.is_empty() {
        before.keep_columns(columns);
        return;
    }
    if !before.is_empty() && !after.is_empty() {
        terminal::warn(format_args!(
            "the sides have no metric in common, so `{}` stands against `{}`",
            first.name, other.name
        ));
    }
    // Under the name of either, the other's weights would pass for samples or for CPU time.
    let weight = Metric {
        name: "weight".into(),
        unit: Unit::Count,
    };
    for profile in [before, after] {
        profile.keep_columns([(0, weight.clone())]);
    }
}

/// Keeps only the column that `lens` shows.
pub fn keep_shown(profile: &mut Profile, lens: &Lens) -> Result<()> {
    let column = lens.view(profile)?.metric;
    profile.keep_columns([(column, profile.metrics()[column].clone())]);
    Ok(())
}

fn shared(profile: &Profile, other: &Profile) -> Vec<(usize, Metric)> {
    let columns = profile.metrics().iter().cloned().enumerate();
    columns
        .filter(|(_, metric)| other.metrics().contains(metric))
        .collect()
}
