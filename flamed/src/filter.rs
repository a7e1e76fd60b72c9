//! Choosing samples by their labels.

use flame_profile::label;
use flame_proto::v1::{LabelFilter, LabelMatch};

/// Passes the label sets in which one label matches any of some values, or none of them.
#[derive(Debug)]
pub struct Filter {
    pub key: String,
    pub values: Vec<String>,
    pub comparison: LabelMatch,
}

/// A filter that this daemon cannot apply.
#[derive(Debug, thiserror::Error)]
#[error("the filter on {0:?} uses a match that this flamed does not know; upgrade flamed")]
pub struct UnknownMatch(String);

impl TryFrom<LabelFilter> for Filter {
    type Error = UnknownMatch;

    fn try_from(filter: LabelFilter) -> Result<Self, UnknownMatch> {
        let Ok(comparison) = LabelMatch::try_from(filter.r#match) else {
            return Err(UnknownMatch(filter.key));
        };
        Ok(Self {
            key: filter.key,
            values: filter.values,
            comparison,
        })
    }
}

impl Filter {
    /// Whether the filter keeps only samples that have a label `key`.
    pub fn requires(&self, key: &str) -> bool {
        self.key == key && !self.passes(std::iter::empty())
    }

    /// Whether it chooses among the processes or threads of a program.
    pub fn is_on_tasks(&self) -> bool {
        label::TASKS.contains(&&*self.key)
    }

    pub fn is_negated(&self) -> bool {
        use LabelMatch::{NotEqual, NotPrefix, NotSubtree};
        matches!(self.comparison, NotEqual | NotPrefix | NotSubtree)
    }

    pub fn passes<'a>(&self, mut labels: impl Iterator<Item = (&'a str, &'a str)>) -> bool {
        let label = labels.find(|&(key, _)| key == self.key);
        let label = label.map_or("", |(_, value)| value);
        let matches = self.values.iter().any(|value| match self.comparison {
            LabelMatch::Equal | LabelMatch::NotEqual => label == value,
            LabelMatch::Prefix | LabelMatch::NotPrefix => label.starts_with(value),
            LabelMatch::Subtree | LabelMatch::NotSubtree => label
                .strip_prefix(value.trim_end_matches('/'))
                .is_some_and(|below| below.is_empty() || below.starts_with('/')),
        });
        matches != self.is_negated()
    }
}

#[cfg(test)]
mod tests {
    use LabelMatch::{Equal, NotEqual, NotPrefix, NotSubtree, Prefix, Subtree};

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
            ("cgroup", NotEqual, "/a/bc", false),
            ("cgroup", NotPrefix, "a", true),
            ("cgroup", NotSubtree, "/a", false),
            ("missing", NotEqual, "/a/bc", true),
            ("missing", Equal, "", true),
            ("missing", Equal, "/a/bc", false),
        ];
        for (key, comparison, value, expected) in cases {
            let filter = Filter {
                key: key.into(),
                values: vec!["other".into(), value.into()],
                comparison,
            };
            let labels = [("pid", "1"), ("cgroup", "/a/bc")];
            assert_eq!(filter.passes(labels.into_iter()), expected, "{filter:?}");
        }
    }
}
