//! Cutting requests and profiles down to what a client may see.

use flame_profile::{FrameKind, LabelsId, Profile, StackCopies, StackId, Step, label};
use flame_proto::v1::{LabelFilter, LabelMatch, QueryRequest, QuerySummary};
use foldhash::HashMap;
use tonic::Status;

use super::{Client, PidNamespace};

/// Each is compared with every label set of the range.
const MOST_FILTER_VALUES: usize = 1024;

/// The samples of one user, without kernel frames, under the pids that the user knows.
pub struct View {
    owner: String,
    /// `None` if the daemon's pids are the ones to show.
    nested: Option<NestedPids>,
}

struct NestedPids {
    namespace: PidNamespace,
    /// The client's pid for each of the daemon's. Nothing records those of ended processes.
    seen: HashMap<String, String>,
}

impl View {
    /// `None` for a client that sees the host. It reads `/proc`, so it blocks.
    pub fn of(client: Client) -> Option<Self> {
        let namespace = match client {
            Client::Local { pid, .. } => pid,
            Client::Remote(_) => None,
        };
        let owner = client.scope().owner()?.to_string();
        let namespace = namespace.and_then(PidNamespace::of);
        let nested = namespace.filter(|namespace| namespace.is_nested());
        let nested = nested.map(|namespace| NestedPids {
            namespace,
            seen: HashMap::default(),
        });
        let mut view = Self { owner, nested };
        view.learn_new_pids();
        Some(view)
    }

    pub fn learn_new_pids(&mut self) {
        if let Some(NestedPids { namespace, seen }) = &mut self.nested {
            let running = namespace.running();
            seen.extend(running.map(|(outer, inner)| (outer.to_string(), inner.to_string())));
        }
    }

    /// Makes `request` ask for the user's own samples alone.
    pub fn narrow(&self, request: &mut QueryRequest) -> Result<(), Status> {
        if !request.label_keys.is_empty() {
            request.label_keys.push(label::OWNER.into());
        }
        let filters = &mut request.filters;
        let values = filters.iter().map(|filter| filter.values.len().max(1));
        if values.sum::<usize>() > MOST_FILTER_VALUES {
            return Err(Status::invalid_argument(format!(
                "the filters have over {MOST_FILTER_VALUES} values; ask for fewer at a time"
            )));
        }
        for filter in filters.iter_mut().filter(|filter| filter.key == label::PID) {
            if let Some(NestedPids { seen, .. }) = &self.nested {
                let wanted = seen.iter().filter(|(_, pid)| filter.values.contains(pid));
                filter.values = wanted.map(|(outer, _)| outer.clone()).collect();
                filter.set_match(match filter.r#match() {
                    LabelMatch::Equal | LabelMatch::Prefix | LabelMatch::Subtree => {
                        LabelMatch::Equal
                    }
                    _ => LabelMatch::NotEqual,
                });
            }
        }
        filters.push(LabelFilter {
            key: label::OWNER.into(),
            values: vec![self.owner.clone()],
            r#match: LabelMatch::Equal.into(),
        });
        Ok(())
    }

    pub fn is_of(&self, owner: Option<u32>) -> bool {
        owner.is_some() && owner == self.owner.parse().ok()
    }

    /// What the client calls one of the daemon's pids.
    pub fn own_pid(&self, pid: u32) -> Option<u32> {
        let nested = self.nested.as_ref();
        nested.map_or(Some(pid), |it| it.seen.get(&pid.to_string())?.parse().ok())
    }

    pub fn redact_summary(&self, summary: &mut QuerySummary) {
        summary.stats = None;
        summary.owner = self.owner.parse().ok();
        if !summary.warnings.is_empty() {
            summary.warnings = vec!["some history is left out; flamed's log says why".into()];
        }
    }

    /// A new profile, so that its tables hold no name of what was left out.
    pub fn redact(&self, whole: &Profile) -> Profile {
        self.redact_rows(whole).0
    }

    /// The same, with the new row of each step that is shown.
    pub fn redact_rows(&self, whole: &Profile) -> (Profile, Vec<Option<u32>>) {
        let mut shown = Profile::new(whole.metrics().to_vec());
        shown.duration = whole.duration;
        let mut label_sets = HashMap::default();
        let mut stacks = StackCopies::new(whole.stack_count());
        if whole.keeps_order() {
            shown.keep_order();
        }
        let moved = whole.steps().map(|Step { at, row }| {
            let labels = label_sets.entry(row.labels);
            let labels =
                (*labels.or_insert_with(|| self.own_labels(whole, row.labels, &mut shown)))?;
            let stack = stacks.copy(whole, row.stack, StackId::EMPTY, |callers, frame| {
                let shared = Some(whole.frame(frame)).filter(|it| it.kind != FrameKind::Kernel);
                let frame = shared.map(|it| shown.adopt_frame(whole, it));
                frame.map_or(callers, |it| shown.push(callers, it))
            });
            Some(shown.add_at(at, labels, stack, row.values) as u32)
        });
        let moved = moved.collect();
        (shown, moved)
    }

    fn own_labels(&self, whole: &Profile, id: LabelsId, shown: &mut Profile) -> Option<LabelsId> {
        whole
            .label(id, label::OWNER)
            .filter(|it| *it == self.owner)?;
        let labels = whole
            .labels(id)
            .filter_map(|pair| match (pair, &self.nested) {
                ((label::PID, pid), Some(nested)) => Some((label::PID, &**nested.seen.get(pid)?)),
                _ => Some(pair),
            });
        Some(shown.intern_labels(labels))
    }
}

#[cfg(test)]
mod tests {
    use flame_profile::Frame;

    use super::*;

    #[test]
    fn a_request_keeps_the_owner_label_and_is_refused_past_the_limit_on_values() {
        let narrowed = |values| {
            let filter = LabelFilter {
                values: vec![String::new(); values],
                ..Default::default()
            };
            let mut request = QueryRequest {
                filters: vec![filter],
                label_keys: vec!["comm".into()],
                ..Default::default()
            };
            let view = View {
                owner: "7".into(),
                nested: None,
            };
            view.narrow(&mut request).ok().map(|()| request.label_keys)
        };
        assert_eq!(narrowed(MOST_FILTER_VALUES).unwrap(), ["comm", "owner"]);
        assert_eq!(narrowed(MOST_FILTER_VALUES + 1), None);
    }

    #[test]
    fn nothing_of_other_users_or_the_kernel_is_left_in_the_tables() {
        let mut whole = Profile::cpu();
        let rows = [
            (&[(label::OWNER, "7")][..], "mine", "vfs_read"),
            (&[(label::OWNER, "7")], "mine", "vfs_write"),
            (&[(label::OWNER, "70")], "theirs", "vfs_read"),
            (&[(label::UID, "7")], "under_sudo", "vfs_read"),
        ];
        for (labels, user, kernel) in rows {
            let mut stack = StackId::EMPTY;
            for (name, kind) in [(user, FrameKind::Native), (kernel, FrameKind::Kernel)] {
                let frame = Frame::new(whole.intern_name(name), kind);
                let frame = whole.intern_frame(frame);
                stack = whole.push(stack, frame);
            }
            let labels = whole.intern_labels(labels.iter().copied());
            whole.add(labels, stack, &[1.0, 10.0]);
        }
        let (owner, nested) = ("7".into(), None);

        let shown = View { owner, nested }.redact(&whole);

        let values: Vec<_> = shown.rows().map(|row| row.values).collect();
        assert_eq!(values, [[2.0, 20.0]]);
        let tables = format!("{shown:?}");
        assert!(tables.contains("mine"));
        for hidden in ["theirs", "under_sudo", "vfs_", "\"70\""] {
            assert!(!tables.contains(hidden), "{hidden} in {tables}");
        }
    }
}
