//! A rise that is followed until it ends.

use std::ops::Range;

use super::habit::Told;
use super::level::{Level, Step, Yardstick};
use super::scale::{self, Scale};
use super::stretch::{Source, Stretch};
use super::subject::Subject;
use crate::verdict::{Kind, Verdict};

const HOUR: i64 = 3_600_000_000_000;

/// After so long its level is the usual one, and no end is awaited.
pub(super) const FOLLOWED_FOR: i64 = 7 * 24 * HOUR;
const LONGEST_JOB: i64 = 6 * HOUR;

/// As parts of the step.
const STILL_HIGH: f64 = 0.75;
const BACK: f64 = 0.35;

/// In blocks, between verdicts on a fall that was no end.
const LONGEST_PAUSE: usize = 64;

/// All that the watcher needs to go on following a change after a restart.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Whose it is.
    pub subject: Subject,
    /// One for each function that rose. The first is followed.
    pub steps: Vec<Step>,
    /// Whether it took the longer comparison to find it.
    pub is_slow: bool,
    /// Whether it came with a new build.
    pub is_deployed: bool,
    /// When it began.
    pub onset: i64,
    /// When it ended.
    pub end: Option<i64>,
    /// The last time throughout which it was seen.
    pub high: Range<i64>,
}

/// How a change ended.
pub(super) struct End {
    pub at: i64,
    pub verdicts: Vec<Verdict>,
}

pub(super) struct Followed {
    pub id: u64,
    pub change: Change,
    /// The time before which no verdict is asked for, and the pause in blocks that led to it.
    next_look: (i64, usize),
}

impl Followed {
    pub fn new(id: u64, change: Change) -> Self {
        let next_look = (i64::MIN, 1);
        Self {
            id,
            change,
            next_look,
        }
    }

    /// Takes the levels of the `recent` blocks, and says whether a verdict is due on its end.
    pub fn may_have_ended(&mut self, recent: &Range<i64>, levels: &[Level]) -> bool {
        if self.change.is_high(levels) {
            (self.change.high, self.next_look) = (recent.clone(), (i64::MIN, 1));
        }
        self.change.is_back(levels)
            && recent.start >= self.change.high.end
            && recent.end >= self.next_look.0
    }

    /// A signal also falls when its function is renamed, or when another part grows.
    pub fn end(&mut self, source: &Source<'_>, scale: Scale, recent: &Range<i64>) -> Option<End> {
        let (high, step) = (&self.change.high, &self.change.steps[0]);
        let [before, after] = [high, recent].map(|it| source.read(it.clone(), scale.slice()));
        let mut verdicts = Stretch::compare([(&before, high), (&after, recent)]);
        verdicts.retain(|it| match it.kind {
            Kind::Improvement | Kind::Gone => true,
            Kind::LessWork => step.yardstick == Yardstick::Rate,
            _ => false,
        });
        let pause = self.next_look.1;
        self.next_look = (
            recent.end + scale.blocks(pause),
            LONGEST_PAUSE.min(2 * pause),
        );
        let at = high.end.max(recent.start - scale.blocks(1));
        (!verdicts.is_empty()).then_some(End { at, verdicts })
    }
}

impl Change {
    /// Given the levels of the recent blocks.
    pub(super) fn is_high(&self, levels: &[Level]) -> bool {
        let (step, last) = (&self.steps[0], levels.len().saturating_sub(1));
        step.height(levels) >= STILL_HIGH && step.height(&levels[last..]) > 0.5
    }

    /// Likewise.
    pub(super) fn is_back(&self, levels: &[Level]) -> bool {
        let step = &self.steps[0];
        step.height(levels) <= BACK
            && (levels.chunks(scale::RECENT / 4)).all(|it| step.height(it) < 1.0 - BACK)
    }

    pub(super) fn as_told(&self) -> Told {
        let end = self.end.unwrap_or(i64::MAX);
        Told {
            time: self.onset..end,
            may_be_job: !self.is_deployed && end.saturating_sub(self.onset) <= LONGEST_JOB,
        }
    }
}
