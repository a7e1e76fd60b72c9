//! Choosing rows by their labels.

use std::path::Path;

use crate::{LabelsId, Profile, label};

/// The kernel keeps this many bytes of a process or thread name.
const KERNEL_NAME_BYTES: usize = 15;

/// A wanted value for one label.
///
/// Values must be equal, except that a cgroup also matches those below it, a container id may be
/// cut short, and a process or thread name may be longer than what the kernel keeps of it, or
/// have spaces where a profile from `perf script` has underscores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelFilter {
    /// One of the keys in [`label`], or a user's own.
    pub key: String,
    /// The wanted value.
    pub value: String,
}

impl LabelFilter {
    /// The value as sampling records it: a long process or thread name is cut short.
    pub fn stored_value(&self) -> &str {
        match self.key.as_str() {
            label::COMM | label::THREAD => {
                self.value.get(..KERNEL_NAME_BYTES).unwrap_or(&self.value)
            }
            _ => &self.value,
        }
    }

    /// Whether a label with the value `actual` passes.
    pub fn accepts(&self, actual: &str) -> bool {
        match self.key.as_str() {
            label::CGROUP => Path::new(actual).starts_with(&self.value),
            label::CONTAINER => actual.starts_with(&self.value),
            label::COMM | label::THREAD => [&self.value, self.stored_value()]
                .iter()
                .any(|&name| actual == name || actual == name.replace(' ', "_")),
            _ => actual == self.value,
        }
    }
}

pub(super) fn pass(filters: &[LabelFilter], profile: &Profile, labels: LabelsId) -> bool {
    filters.iter().all(|LabelFilter { key, .. }| {
        profile.label(labels, key).is_some_and(|actual| {
            filters
                .iter()
                .any(|filter| filter.key == *key && filter.accepts(actual))
        })
    })
}
