//! A rise that is followed until it ends.

use std::ops::Range;

use super::habit::Told;
use super::level::{Level, Step, Yardstick};
use super::scale::{self, Scale};
use super::source::Source;
use super::subject::Subject;
use crate::verdict::{Kind, Verdict};

pub(super) const HOUR: i64 = 3_600_000_000_000;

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
    /// One for each function that rose. The first is followed. Kills for lack of memory have none.
    pub steps: Vec<Step>,
    /// Whether it took the longer comparison to find it.
    pub is_slow: bool,
    /// Whether it came with a new build.
    pub is_deployed: bool,
    /// When it began.
    pub onset: i64,
    /// When it ended. For kills, the time up to which further ones are the same change.
    pub end: Option<i64>,
    /// The last time throughout which it was seen.
    pub high: Range<i64>,
}

/// That a change has begun, or ended.
#[derive(Clone, Debug)]
pub struct Notice {
    /// The same for a change's beginning and its end.
    pub id: u64,
    /// Whether this is the second.
    pub is_end: bool,
    /// As far as it is known.
    pub change: Change,
    /// What was compared.
    pub ranges: [Range<i64>; 2],
    /// At least one, and the largest first.
    pub verdicts: Vec<Verdict>,
}

impl Notice {
    /// Random, so that it says nothing of other users' findings, and small enough for JavaScript.
    pub fn new_id() -> u64 {
        fastrand::u64(1..1 << 53)
    }
}

pub(super) struct Followed {
    pub id: u64,
    pub change: Change,
    /// The time before which no verdict is asked for, and the pause in blocks that led to it.
    next_look: (i64, usize),
}

impl From<&Notice> for Followed {
    fn from(notice: &Notice) -> Self {
        Self::new(notice.id, notice.change.clone())
    }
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
            // It may have ended within that.
            let last_block = recent.end - (recent.end - recent.start) / scale::RECENT as i64;
            (self.change.high, self.next_look) = (recent.start..last_block, (i64::MIN, 1));
        }
        self.change.is_back(levels)
            && recent.start >= self.change.high.end
            && recent.end >= self.next_look.0
    }

    /// A signal also falls when its function is renamed, or when another part grows.
    pub fn end(
        &mut self,
        source: &Source<'_>,
        scale: Scale,
        recent: &Range<i64>,
    ) -> Option<Notice> {
        let (high, step) = (&self.change.high, &self.change.steps[0]);
        let mut verdicts = source.verdicts(&[high.clone(), recent.clone()], scale.slice());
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
        verdicts.first()?;
        self.change.end = Some(at);
        Some(Notice {
            id: self.id,
            is_end: true,
            ranges: [self.change.high.clone(), recent.clone()],
            change: self.change.clone(),
            verdicts,
        })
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
            functions: self.steps.iter().map(|it| it.signal.function).collect(),
            may_be_job: !self.is_deployed && end.saturating_sub(self.onset) <= LONGEST_JOB,
        }
    }
}
