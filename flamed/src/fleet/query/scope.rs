//! A query's filters and labels, as SQL.

use std::collections::BTreeSet;

use anyhow::Result;
use flame_profile::label;
use flame_profile::select::Comparison;

use crate::fleet::{
    database::Database,
    sql,
    tables::{ADDED_LABELS, PROCESS_LABELS, WINDOWS, within},
};
use flame_profile::select::LabelMatcher;
use flame_store::Query;

/// Rates are over the time of the hosts that pass, so a filter on hosts is not one on processes.
pub struct Scope<'a> {
    pub of_hosts: Vec<&'a LabelMatcher>,
    pub of_processes: Vec<&'a LabelMatcher>,
    /// Those of the daemons' own labels in the range. Looking up another in each group is slow.
    pub keys_of_hosts: BTreeSet<String>,
    has_services: bool,
}

impl<'a> Scope<'a> {
    pub fn of(database: &Database, query: &'a Query) -> Result<Self> {
        let mut scope = Self {
            of_hosts: Vec::new(),
            of_processes: Vec::new(),
            keys_of_hosts: BTreeSet::new(),
            has_services: database.is_current(),
        };
        for filter in &query.filters {
            let is_of_processes = PROCESS_LABELS.contains(&&*filter.key)
                || (scope.is_of_services(&filter.key) && !names_a_host(database, query, filter)?);
            match is_of_processes {
                true => scope.of_processes.push(filter),
                false => scope.of_hosts.push(filter),
            }
        }
        Ok(scope)
    }

    /// What `ARRAY JOIN` needs for a label that has a value in each group of a window.
    pub fn joined(&self, key: &str) -> Option<String> {
        match self.is_of_services(key) {
            // They are empty in a row of version 1.
            true => Some(format!("arrayResize({key}, length(period)) AS own_{key}")),
            false => PROCESS_LABELS.contains(&key).then(|| key.into()),
        }
    }

    /// The value of a label in a group, or `''`.
    pub fn label(&self, key: &str) -> String {
        match (self.is_of_services(key), self.keys_of_hosts.contains(key)) {
            _ if PROCESS_LABELS.contains(&key) || key == label::HOST => key.into(),
            (true, true) => format!("if(own_{key} = '', {}, own_{key})", label_of_host(key)),
            (true, false) => format!("own_{key}"),
            (false, true) => label_of_host(key),
            (false, false) => "materialize('')".into(),
        }
    }

    pub fn passing_hosts(&self) -> String {
        all(self.of_hosts.iter().map(|it| passing(it, label_of_host)))
    }

    /// Passes the groups that all of `filters` pass.
    pub fn passing_groups(&self, filters: &[&LabelMatcher]) -> String {
        all(filters.iter().map(|it| passing(it, |key| self.label(key))))
    }

    fn is_of_services(&self, key: &str) -> bool {
        self.has_services && ADDED_LABELS.contains(&key)
    }
}

/// Whether it speaks of a daemon's own label, such as that of `--label build=canary`.
fn names_a_host(database: &Database, query: &Query, filter: &LabelMatcher) -> Result<bool> {
    let (table, label) = (database.table(WINDOWS), label_of_host(&filter.key));
    let (range, matching) = (within(query.range), matching(filter, label_of_host));
    let found =
        format!("tick FROM {table} WHERE {range} AND {label} != '' AND ({matching}) LIMIT 1");
    Ok(!database.server.all::<u32>(&found, &[])?.is_empty())
}

fn label_of_host(key: &str) -> String {
    match key {
        label::HOST => key.into(),
        _ => format!("label_values[indexOf(label_keys, {})]", sql::text(key)),
    }
}

fn all(conditions: impl Iterator<Item = String>) -> String {
    Vec::from_iter(conditions.chain(["1".into()])).join(" AND ")
}

fn passing(filter: &LabelMatcher, label: impl Fn(&str) -> String) -> String {
    let not = if filter.is_negated { "NOT " } else { "" };
    format!("({not}({}))", matching(filter, label))
}

/// `label` gives the value for a key.
fn matching(filter: &LabelMatcher, label: impl Fn(&str) -> String) -> String {
    let starts = |text: &str, start: &str| format!("startsWith({text}, {})", sql::text(start));
    let any = filter
        .conditions()
        .map(|(key, comparison, value)| match comparison {
            Comparison::Equal => format!("{} = {}", label(key), sql::text(value)),
            Comparison::Prefix => starts(&label(key), value),
            Comparison::Subtree => starts(
                &format!("concat({}, '/')", label(key)),
                &format!("{}/", value.trim_end_matches('/')),
            ),
        });
    Vec::from_iter(any.chain(["0".into()])).join(" OR ")
}
