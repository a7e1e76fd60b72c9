//! Asking the history about one subject, and the verdicts on its answers.

use std::ops::Range;

use flame_profile::Measure;

use super::stretch::Stretch;
use super::subject::Subject;
use crate::diff::{Comparison, OomKills, Resources};
use crate::verdict::Verdict;

/// What the watcher wants of the history. The answer may hold other services too.
pub struct Question<'a> {
    /// Which history.
    pub measure: Measure,
    /// A window belongs to the range that holds its midpoint.
    pub range: Range<i64>,
    /// About how long a slice is to be.
    pub slice: i64,
    /// Whose rows are needed; everyone's if absent.
    pub owner: Option<&'a str>,
    /// The service whose rows are needed; any if absent.
    pub service: Option<&'a str>,
}

/// Answers with what the history has of it.
pub type History<'a> = &'a dyn Fn(&Question<'_>) -> Stretch;

/// One subject's history.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub history: History<'a>,
    pub measure: Measure,
    pub subject: &'a Subject,
    pub has_children: bool,
}

impl Source<'_> {
    pub fn read(&self, range: Range<i64>, slice: i64) -> Stretch {
        let all = (self.history)(&Question {
            measure: self.measure,
            range,
            slice,
            owner: Some(&self.subject.owner),
            service: (!self.has_children).then_some(&self.subject.service),
        });
        all.of_subject(self.subject)
    }

    /// Also says whether the subject was there in the first half of the first range.
    fn compare(&self, ranges: &[Range<i64>; 2], slice: i64) -> (Option<Comparison>, bool) {
        let [before, after] = ranges.clone().map(|it| self.read(it, slice));
        let early = &before.slices[..before.slices.len() / 2];
        let was_there = early.iter().any(|it| !it.1.rows.is_empty());
        (
            Stretch::compare([(&before, &ranges[0]), (&after, &ranges[1])]),
            was_there,
        )
    }

    pub fn verdicts(&self, ranges: &[Range<i64>; 2], slice: i64) -> Vec<Verdict> {
        (self.compare(ranges, slice).0).map_or(Vec::new(), |it| it.verdicts().to_vec())
    }

    /// Those on waits that more work does not explain. A service that has just begun gets none.
    pub fn verdicts_on_waits(&self, ranges: &[Range<i64>; 2], slice: i64) -> Vec<Verdict> {
        let of_cpu = Self {
            measure: Measure::Cpu,
            ..*self
        };
        let [(cpu, has_run), (waits, has_waited)] =
            [&of_cpu, self].map(|it| it.compare(ranges, slice));
        let resources = Resources {
            cpu: cpu.as_ref(),
            waits: waits.as_ref().filter(|_| has_run || has_waited),
            ..Resources::default()
        };
        let mut verdicts = resources.verdicts();
        verdicts.retain(|it| it.waits.is_some_and(|(reason, _)| !reason.is_for_a_turn()));
        verdicts
    }

    /// The one on `count` kills at the end of the second range.
    pub fn verdicts_on_kills(
        &self,
        ranges: &[Range<i64>; 2],
        slice: i64,
        count: u32,
    ) -> Vec<Verdict> {
        let memory = self.compare(ranges, slice).0;
        let resources = Resources {
            memory: memory.as_ref(),
            kills: &[OomKills {
                service: self.subject.service.clone(),
                count,
                at: (ranges[1].end - slice / 2) / 1_000_000_000,
            }],
            ..Resources::default()
        };
        let mut verdicts = resources.verdicts();
        verdicts.retain(|it| it.oom_kills.is_some());
        verdicts
    }
}
