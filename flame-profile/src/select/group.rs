//! Root frames made from labels.

use crate::{LabelsId, Profile, label};

/// A root frame made from a stack's labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupBy {
    /// The process name.
    Comm,
    /// The process name and id, as in `redis-server-812`.
    Pid,
    /// The process name with the process and thread ids, as in `redis-server-812/815`.
    Tid,
    /// The thread name.
    Thread,
    /// The cgroup's path.
    Cgroup,
    /// The container id.
    Container,
    /// The machine.
    Host,
}

impl GroupBy {
    pub(super) fn root_name(self, profile: &Profile, labels: LabelsId) -> String {
        let value = |key| match profile.label(labels, key) {
            Some(value) if !value.is_empty() => value.to_owned(),
            _ => format!("[no {key}]"),
        };
        let id = |key| profile.label(labels, key).unwrap_or("?");
        match self {
            Self::Comm => value(label::COMM),
            Self::Pid => format!("{}-{}", value(label::COMM), id(label::PID)),
            Self::Tid => format!(
                "{}/{}",
                Self::Pid.root_name(profile, labels),
                id(label::TID)
            ),
            Self::Thread => value(label::THREAD),
            Self::Cgroup => value(label::CGROUP),
            Self::Container => value(label::CONTAINER),
            Self::Host => value(label::HOST),
        }
    }
}
