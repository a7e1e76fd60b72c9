//! The findings that the daemon keeps: for clients, for the webhook, and for its next run.

mod entry;

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use entry::Entries;
pub use entry::Entry;
use flame_analysis::watch::Change;
use flame_profile::Measure;
use flame_proto::v1;
use flame_store::{FindingsFile, SECOND, Store, WallTime, nanos};
use prost::Message;

/// Past either the oldest go. All of them then fit in one message of gRPC.
const MOST_FINDINGS: usize = 1000;
const MOST_BYTES: usize = 3 << 20;

/// A regression that is older has become the usual, and raises no more alarm.
const LASTING_SECONDS: i64 = 24 * 3600;

#[derive(Clone)]
pub struct Findings(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Held while writing, so that no client waits for the disk.
    file: Mutex<FindingsFile>,
    added: Condvar,
    retention: i64,
    is_watching: bool,
}

struct State {
    kept: Entries,
    is_saved: bool,
    /// Present if there is one. `waiting` is counted when it is asked for.
    webhook: Option<v1::WebhookStatus>,
}

impl Findings {
    pub fn open(store: &Store, is_watching: bool, has_webhook: bool) -> Result<Self> {
        let file = store.findings_file();
        let kept = (file.read())
            .with_context(|| format!("cannot read the findings in {}", store.path().display()))?;
        Ok(Self(Arc::new(Shared {
            state: Mutex::new(State {
                kept,
                is_saved: true,
                webhook: has_webhook.then(Default::default),
            }),
            file: Mutex::new(file),
            added: Condvar::new(),
            retention: nanos(store.limits().retention),
            is_watching,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Those that `owner` may see, or all.
    pub fn list(&self, owner: Option<u32>, now: WallTime) -> v1::FindingsResponse {
        let state = self.state();
        let entries = state.kept.entries.iter();
        let visible = entries
            .clone()
            .filter(|it| owner.is_none() || it.reader == owner);
        let findings = visible.rev().map(|entry| v1::Finding {
            lasting: self.0.is_watching
                && entry
                    .change
                    .as_ref()
                    .is_some_and(|it| it.end.is_none_or(|end| end > now))
                && (entry.finding.found)
                    .is_some_and(|it| now / SECOND - it.seconds < LASTING_SECONDS),
            ..entry.finding.clone()
        });
        let webhook = state.webhook.clone().filter(|_| owner.is_none());
        v1::FindingsResponse {
            findings: findings.collect(),
            watching: self.0.is_watching,
            webhook: webhook.map(|it| v1::WebhookStatus {
                waiting: entries.filter(|it| it.is_unsent).count() as u64,
                ..it
            }),
        }
    }

    /// Each with the id of its finding.
    pub fn changes(&self, measure: Measure) -> Vec<(u64, Change)> {
        let state = self.state();
        let entries =
            (state.kept.entries.iter()).filter(|it| it.finding.resource == measure.name());
        let changes = entries.filter_map(|it| Some((it.finding.id, it.change.clone()?.into())));
        changes.collect()
    }

    /// An end is noted in the finding that it ends, in the same write.
    pub fn add(&self, mut entry: Entry) {
        let mut state = self.state();
        entry.is_unsent = state.webhook.is_some();
        let entries = &mut state.kept.entries;
        let ended = entries
            .iter_mut()
            .find(|it| it.finding.id == entry.finding.ends);
        if let Some(change) = ended.and_then(|it| it.change.as_mut()) {
            change.end = Some(entry.finding.at.unwrap_or_default().seconds * SECOND);
        }
        entries.push(entry);
        let (mut count, mut bytes) = (0, 0);
        let newest_too_old = entries.iter().rposition(|it| {
            (count, bytes) = (count + 1, bytes + it.encoded_len());
            count > MOST_FINDINGS || bytes > MOST_BYTES
        });
        state.drop_oldest(newest_too_old.map_or(0, |it| it + 1));
        state.is_saved = false;
        drop(state);
        if let Err(error) = self.save() {
            tracing::error!("cannot store a finding yet: {error}; make room on the disk");
        }
        self.0.added.notify_all();
    }

    /// Deletes what is too old at this running time, and stores what could not be stored before.
    pub fn prune(&self, running_time: i64) {
        let (mut state, cutoff) = (self.state(), running_time.saturating_sub(self.0.retention));
        let entries = state.kept.entries.iter();
        let aged = entries.take_while(|it| it.birth < cutoff).count();
        state.drop_oldest(aged);
        drop(state);
        self.save_or_leave_for_later();
    }

    /// The oldest that the webhook has yet to get, once there is one.
    pub fn next_unsent(&self) -> v1::Finding {
        let mut state = self.state();
        loop {
            if let Some(entry) = state.kept.entries.iter().find(|it| it.is_unsent) {
                return entry.finding.clone();
            }
            state = (self.0.added.wait(state)).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Says what the webhook made of a finding.
    pub fn note_delivery(&self, id: u64, delivery: Delivery) {
        let mut state = self.state();
        let is_done = !matches!(delivery, Delivery::Failed { .. });
        if let Some(status) = &mut state.webhook {
            status.problem = match delivery {
                Delivery::Sent => {
                    status.sent += 1;
                    String::new()
                }
                Delivery::Refused(problem) => {
                    status.refused += 1;
                    problem
                }
                Delivery::Failed { problem, .. } => problem,
            };
        }
        let entry = state.kept.entries.iter_mut().find(|it| it.finding.id == id);
        if let Some(entry) = entry.filter(|_| is_done) {
            entry.is_unsent = false;
            state.is_saved = false;
        }
        drop(state);
        self.save_or_leave_for_later();
    }

    fn save_or_leave_for_later(&self) {
        if let Err(error) = self.save() {
            tracing::debug!("cannot store the findings now: {error}");
        }
    }

    fn save(&self) -> std::io::Result<()> {
        let file = self.0.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state = self.state();
        if std::mem::replace(&mut state.is_saved, true) {
            return Ok(());
        }
        let kept = state.kept.clone();
        drop(state);
        (file.write(&kept)).inspect_err(|_| self.state().is_saved = false)
    }
}

/// One try at posting a finding. A problem goes to the log and to clients, so it holds no secret.
pub enum Delivery {
    Sent,
    /// It will never be taken.
    Refused(String),
    /// It must be sent again, and no sooner than the server has asked.
    Failed {
        problem: String,
        after: Duration,
    },
}

impl State {
    fn drop_oldest(&mut self, count: usize) {
        let unsent = self
            .kept
            .entries
            .drain(..count)
            .filter(|it| it.is_unsent)
            .count();
        self.is_saved &= count == 0;
        if let Some(webhook) = self.webhook.as_mut().filter(|_| unsent > 0) {
            webhook.refused += unsent as u64;
            tracing::warn!("{unsent} findings were deleted before the webhook took them");
        }
    }
}

#[cfg(test)]
mod tests {
    use flame_store::Limits;

    use super::*;

    fn open(folder: &tempfile::TempDir) -> Findings {
        let limits = Limits {
            retention: Duration::from_secs(60),
            max_bytes: 1 << 30,
        };
        Findings::open(&Store::open(folder.path(), limits).unwrap(), true, true).unwrap()
    }

    fn entry(id: u64, text_bytes: usize) -> Entry {
        let mut entry = Entry::default();
        (entry.finding.id, entry.birth) = (id, id as i64 * SECOND);
        entry.finding.text = "a".repeat(text_bytes);
        entry
    }

    fn ids(findings: &Findings) -> Vec<u64> {
        Vec::from_iter(findings.list(None, 0).findings.iter().map(|it| it.id))
    }

    #[test]
    fn findings_age_with_the_running_time_and_unsent_ones_are_counted() {
        let folder = tempfile::tempdir().unwrap();
        let findings = open(&folder);
        (1..=3).for_each(|id| findings.add(entry(id, 0)));
        findings.note_delivery(1, Delivery::Sent);
        let findings = open(&folder);
        assert_eq!(findings.next_unsent().id, 2);
        findings.prune(63 * SECOND);
        let webhook = findings.list(None, 0).webhook.unwrap();
        assert_eq!((webhook.refused, webhook.waiting), (1, 1));
        assert_eq!(ids(&open(&folder)), [3]);
    }

    #[test]
    fn the_oldest_give_way_to_keep_an_answer_small() {
        let findings = open(&tempfile::tempdir().unwrap());
        (1..=4).for_each(|id| findings.add(entry(id, MOST_BYTES / 3)));
        assert_eq!(ids(&findings), [4, 3]);
    }

    #[test]
    fn a_regression_lasts_for_a_day() {
        let folder = tempfile::tempdir().unwrap();
        let (findings, mut entry) = (open(&folder), entry(1, 0));
        (entry.change, entry.finding.found) = (Some(Default::default()), Some(Default::default()));
        findings.add(entry);
        let lasts = |hours: i64| findings.list(None, hours * 3600 * SECOND).findings[0].lasting;
        assert_eq!([23, 24].map(lasts), [true, false]);
    }

    #[test]
    fn a_half_written_draft_loses_nothing_and_a_damaged_file_is_set_aside() {
        let folder = tempfile::tempdir().unwrap();
        open(&folder).add(entry(1, 0));
        std::fs::write(folder.path().join("findings.new"), "half").unwrap();
        open(&folder).add(entry(2, 0));
        assert_eq!(ids(&open(&folder)), [2, 1]);
        std::fs::write(folder.path().join("findings"), "damaged").unwrap();
        assert!(ids(&open(&folder)).is_empty());
        assert_eq!(folder.path().join("damaged").read_dir().unwrap().count(), 1);
    }
}
