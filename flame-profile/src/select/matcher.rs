//! Choosing samples by their labels.

use crate::label;

/// Passes the label sets in which one label matches any of some values, or none of them.
#[derive(Clone, Debug)]
pub struct LabelMatcher {
    /// A label that is missing counts as empty.
    pub key: String,
    /// Any of them will do.
    pub values: Vec<String>,
    /// How the label is held against each.
    pub comparison: Comparison,
    /// Whether it passes what does not match.
    pub is_negated: bool,
}

/// When a label matches a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// It is the value.
    Equal,
    /// It starts with the value.
    Prefix,
    /// It is that path, or one below it.
    Subtree,
}

impl LabelMatcher {
    /// Whether the filter keeps only samples that have a label `key`.
    pub fn requires(&self, key: &str) -> bool {
        self.key == key && !self.passes(std::iter::empty())
    }

    /// Whether it chooses among the processes or threads of a program.
    pub fn is_on_tasks(&self) -> bool {
        label::TASKS.contains(&&*self.key)
    }

    /// Whether it passes these `(key, value)` pairs.
    pub fn passes<'a>(&self, mut labels: impl Iterator<Item = (&'a str, &'a str)>) -> bool {
        let label = labels.find(|&(key, _)| key == self.key);
        let label = label.map_or("", |(_, value)| value);
        let matches = self.values.iter().any(|value| match self.comparison {
            Comparison::Equal => label == value,
            Comparison::Prefix => label.starts_with(value),
            Comparison::Subtree => label
                .strip_prefix(value.trim_end_matches('/'))
                .is_some_and(|below| below.is_empty() || below.starts_with('/')),
        });
        matches != self.is_negated
    }
}

#[cfg(test)]
mod tests {
    use Comparison::{Equal, Prefix, Subtree};

    use super::*;

    #[test]
    fn each_match_passes_what_it_says() {
        let cases = [
            ("cgroup", Equal, "/a/bc", true),
            ("cgroup", Equal, "/a", false),
            ("cgroup", Prefix, "/a/b", true),
            ("cgroup", Prefix, "a", false),
            ("cgroup", Subtree, "/", true),
            ("cgroup", Subtree, "/a/", true),
            ("cgroup", Subtree, "/a/bc", true),
            ("cgroup", Subtree, "/a/b", false),
            ("missing", Equal, "", true),
            ("missing", Equal, "/a/bc", false),
        ];
        for (key, comparison, value, expected) in cases {
            let mut filter = LabelMatcher {
                key: key.into(),
                values: vec!["other".into(), value.into()],
                comparison,
                is_negated: false,
            };
            let labels = [("pid", "1"), ("cgroup", "/a/bc")];
            assert_eq!(filter.passes(labels.into_iter()), expected, "{filter:?}");
            filter.is_negated = true;
            assert_eq!(filter.passes(labels.into_iter()), !expected, "{filter:?}");
        }
    }
}
