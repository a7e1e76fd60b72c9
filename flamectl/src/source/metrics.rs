//! Bringing sources of different formats to the same value columns.

use std::collections::HashSet;

use anyhow::{Result, bail};
use flame_profile::{FrameKind, Metric, Profile, Unit};

use crate::terminal;
use crate::view::ViewChoice;

/// Adds `next` to `sum`, which keeps only the columns that both have.
pub fn add(sum: &mut Profile, mut next: Profile, shown: &ViewChoice) -> Result<()> {
    let is_blank = |profile: &Profile| profile.is_empty() && profile.duration.is_none();
    if is_blank(&next) {
        return Ok(());
    }
    if is_blank(sum) {
        *sum = next;
        return Ok(());
    }
    let shown = &sum.metrics()[shown.view(sum)?.metric];
    if !measures(&next, shown) {
        let name = shown.shown_name();
        bail!("not every source measures `{name}`; choose a --metric that all have");
    }
    let all_timed = sum.duration.is_some() && next.duration.is_some();
    sum.keep_columns(sum.columns_shared_with(&next));
    sum.name_alike(&mut next);
    sum.merge(&next);
    sum.duration = sum.duration.filter(|_| all_timed);
    Ok(())
}

/// Makes the first column of `before` one that `after` has too.
pub fn align(before: &mut Profile, after: &mut Profile) {
    let (Some(first), Some(other)) = (before.metrics().first(), after.metrics().first()) else {
        return;
    };
    if measures(after, first) {
        return;
    }
    let columns = before.columns_shared_with(after);
    if !columns.is_empty() {
        before.keep_columns(columns);
        return;
    }
    if !before.is_empty() && !after.is_empty() {
        terminal::warn(format_args!(
            "the sides have no metric in common, so `{}` stands against `{}`",
            first.shown_name(),
            other.shown_name()
        ));
    }
    // Under the name of either, the other's weights would pass for samples or for CPU time.
    let weight = Metric {
        name: Metric::WEIGHT.into(),
        unit: Unit::UNSTATED,
    };
    for profile in [before, after] {
        profile.keep_columns([(0, weight.clone())]);
    }
}

/// Whether one side has `_[k]` or `_[j]` on functions that the other, which marks none, has without.
pub fn only_one_marks(sides: [&Profile; 2]) -> bool {
    let leaves = sides.map(|profile| {
        let leaves = profile.rows().filter_map(|row| profile.pop(row.stack));
        let frames = leaves.map(|(_, frame)| profile.frame(frame));
        let is_marked = |kind| matches!(kind, FrameKind::Kernel | FrameKind::Jit);
        frames.map(move |frame| (profile.name(frame.function), is_marked(frame.kind)))
    });
    let [before, after] = leaves.map(HashSet::<_>::from_iter);
    let lacks_marks = |side: &HashSet<(&str, bool)>, other: &HashSet<(&str, bool)>| {
        side.iter().all(|&(_, is_marked)| !is_marked)
            && side.iter().any(|&(name, _)| other.contains(&(name, true)))
    };
    lacks_marks(&before, &after) || lacks_marks(&after, &before)
}

/// Keeps only the column that `shown` shows.
pub fn keep_shown(profile: &mut Profile, shown: &ViewChoice) -> Result<()> {
    let column = shown.view(profile)?.metric;
    profile.keep_columns([(column, profile.metrics()[column].clone())]);
    Ok(())
}

/// The sum of each column, for people.
pub fn totals(profile: &Profile) -> String {
    let columns = profile.metrics().iter().enumerate();
    Vec::from_iter(columns.map(|(column, metric)| metric.describe(profile.total(column))))
        .join(", ")
}

fn measures(profile: &Profile, metric: &Metric) -> bool {
    (profile.metrics().iter()).any(|it| it.summed_with(metric).is_some())
}
