//! What to do with the columns that a file gave no weight.

use super::{Loaded, Warning};
use crate::{Profile, printable};

/// For a reader that learns only from the rows which of its columns a file has.
pub(super) fn drop_empty(profile: &mut Profile) {
    let columns = profile.metrics().iter().cloned().enumerate();
    let used = Vec::from_iter(columns.filter(|&(column, _)| profile.total(column) != 0.0));
    if !used.is_empty() {
        profile.keep_columns(used);
    }
}

/// Makes sure that the default columns have weight, if any has.
pub(super) fn put_weight_first(loaded: &mut Loaded) {
    let profile = &mut loaded.profile;
    let has_weight = |column: &usize| profile.rows().any(|row| row.values[*column] != 0.0);
    let metrics = profile.metrics();
    let has_another_unit = |column: &usize| metrics[*column].unit != metrics[0].unit;
    let best = (0..metrics.len()).filter(has_weight);
    // One side of a comparison may well be empty.
    let Some(first) =
        (best.min_by_key(has_another_unit)).filter(|_| profile.before_and_after().is_none())
    else {
        return;
    };
    if !has_weight(&loaded.folding_metric) {
        loaded.folding_metric = first;
    }
    if first == 0 {
        return;
    }
    let [empty, shown] = [0, first].map(|column| printable(metrics[column].shown_name()));
    let text = format!("`{empty}` is 0 throughout, so the default metric is `{shown}`");
    loaded.warnings.push(Warning::Incomplete(text));
    let mut columns = Vec::from_iter(metrics.iter().cloned().enumerate());
    columns[..=first].rotate_right(1);
    let folding = (columns.iter()).position(|(column, _)| *column == loaded.folding_metric);
    loaded.folding_metric = folding.unwrap_or_default();
    profile.keep_columns(columns);
}
