//! A query's filters and labels, as SQL.

use flame_profile::label;
use flame_proto::v1::LabelMatch;

use crate::{
    filter::Filter,
    fleet::{sql, tables::PROCESS_LABELS},
};

/// Whether it has a value for each group of a window, and so needs `ARRAY JOIN`.
pub fn is_of_processes(key: &str) -> bool {
    PROCESS_LABELS.contains(&key)
}

/// The value of a label, or `''`.
pub fn label(key: &str) -> String {
    let mut columns = PROCESS_LABELS.into_iter().chain([label::HOST]);
    match columns.find(|column| *column == key) {
        Some(column) => column.into(),
        None => format!("label_values[indexOf(label_keys, {})]", sql::text(key)),
    }
}

/// Passes what all of `filters` pass.
pub fn passing<'a>(filters: impl Iterator<Item = &'a Filter>) -> String {
    let all = filters.map(condition).chain(["1".into()]);
    Vec::from_iter(all).join(" AND ")
}

fn condition(filter: &Filter) -> String {
    let label = label(&filter.key);
    let starts = |text: &str, start: &str| format!("startsWith({text}, {})", sql::text(start));
    let any = filter.values.iter().map(|value| match filter.comparison {
        LabelMatch::Equal | LabelMatch::NotEqual => format!("{label} = {}", sql::text(value)),
        LabelMatch::Prefix | LabelMatch::NotPrefix => starts(&label, value),
        LabelMatch::Subtree | LabelMatch::NotSubtree => starts(
            &format!("concat({label}, '/')"),
            &format!("{}/", value.trim_end_matches('/')),
        ),
    });
    let any = Vec::from_iter(any.chain(["0".into()])).join(" OR ");
    let not = if filter.is_negated() { "NOT " } else { "" };
    format!("({not}({any}))")
}
