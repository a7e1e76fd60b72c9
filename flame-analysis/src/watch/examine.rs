//! The verdict on a suspect, and the further tests that a regression must pass to be told unasked.

use std::ops::Range;

use flame_profile::Measure;

use super::level::{Level, Step};
use super::scale::{self, Scale};
use super::signal::{Signal, Signals};
use super::stretch::Stretch;
use super::warm_up;
use crate::verdict::{Kind, Verdict};

/// The watcher compares thousands of times a day, so it asks far more than one verdict does.
const LEAST_SCORE: f64 = 5.0;
/// Of what the same work cost the service before.
const LEAST_GROWTH: f64 = 0.1;
/// Of each quarter of the recent time, and of its last block.
const LEAST_HEIGHT: f64 = 0.4;
/// A change may seem to begin so many slices into the recent time.
const LATEST_ONSET: usize = 1;
/// The screen's signals stand in for a culprit's own that scores less.
const TELLING_SCORE: f64 = 3.0;
const STAND_INS: usize = 8;

pub(super) struct Examination<'a> {
    pub measure: Measure,
    pub scale: Scale,
    /// The usual time and the recent time.
    pub ranges: &'a [Range<i64>; 2],
    /// One subject's, over both and the time between.
    pub stretch: &'a Stretch,
    /// Those that the screen found high.
    pub suspected: &'a [Signal],
    /// Those of changes that are known already. Their stacks are left out.
    pub known: &'a [Signal],
}

/// A regression that has lasted.
pub(super) struct Rise {
    pub verdict: Verdict,
    pub step: Step,
    pub onset: i64,
    /// Whether it may yet pass, as the service has just been restarted.
    pub may_be_warm_up: bool,
}

impl Examination<'_> {
    /// The largest first.
    pub fn rises(&self) -> Vec<Rise> {
        let stretch = self.stretch;
        let [usual, recent] = self.ranges.each_ref().map(|it| stretch.places(it));
        if usual.is_empty() || recent.len() < scale::RECENT {
            return Vec::new();
        }
        let signals = Signals::of(&stretch.profile);
        let compiler = warm_up::compiler_rows(&stretch.profile);
        let known = signals.rows_in(self.known);
        let series = |signal: &Signal| {
            let rows = signals.rows_in(&[*signal]);
            let levels = stretch.levels(|row| (!compiler[row] && !known[row]).then(|| rows[row]));
            let sides = [&levels[usual.clone()], &levels[recent.clone()]];
            let step = Step::new(*signal, self.measure, sides.map(|it| it.iter().sum()));
            (step.yardstick.score(sides), step, levels)
        };
        let best = |signals: &[Signal]| {
            signals
                .iter()
                .map(series)
                .max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let of_compiler = stretch.levels(|row| Some(compiler[row]));
        let of_late = &of_compiler[recent.end - recent.len() / 2..recent.end];
        let is_compiling = warm_up::is_compiling([&of_compiler[usual.clone()], of_late]);

        let verdicts = Stretch::compare(self.ranges.each_ref().map(|it| (stretch, it)));
        let rises = verdicts.into_iter().filter_map(|verdict| {
            let culprit =
                (verdict.culprit.as_ref()).filter(|_| verdict.kind == Kind::Regression)?;
            let own = best(&signals.named(&culprit.function));
            let is_telling = own.as_ref().is_some_and(|it| it.0 >= TELLING_SCORE);
            let (score, step, levels) = match culprit.is_own_code && !is_telling {
                true => best(&self.suspected[..STAND_INS.min(self.suspected.len())])?,
                false => own?,
            };
            let (least, after) = (scale::least_excess(self.measure), &levels[recent.clone()]);
            let onset = onset(&step, &levels[..recent.end]);
            let has_lasted = onset <= recent.start + LATEST_ONSET && is_steady(&step, after);
            let matters = step.exceeds(LEAST_GROWTH, least, after.iter().sum());
            (score >= LEAST_SCORE && has_lasted && matters).then(|| Rise {
                may_be_warm_up: is_compiling
                    || (verdict.restarted == Some(true) && warm_up::is_fading(&step, after)),
                onset: self.at_restart(stretch.slices[onset].0.start, &verdict),
                verdict,
                step,
            })
        });
        rises.collect()
    }

    /// A restart tells the moment better than samples do.
    fn at_restart(&self, onset: i64, verdict: &Verdict) -> i64 {
        let restart = verdict.started.filter(|_| verdict.restarted == Some(true));
        (restart.map(|it| it.saturating_mul(1_000_000_000)))
            .filter(|it| it.abs_diff(onset) <= self.scale.blocks(1) as u64)
            .unwrap_or(onset)
    }
}

/// The position from which on the signal fits its new level best.
fn onset(step: &Step, levels: &[Level]) -> usize {
    let mut surplus = 0.0;
    let from_each = (levels.iter().enumerate().rev()).map(|(place, level)| {
        surplus += step.surplus(*level);
        (place, surplus)
    });
    (from_each.min_by(|a, b| b.1.total_cmp(&a.1))).map_or(0, |it| it.0)
}

fn is_steady(step: &Step, recent: &[Level]) -> bool {
    let count = recent.len();
    let quarters = (0..4).map(|it| it * count / 4..(it + 1) * count / 4);
    (quarters.chain(std::iter::once(count - count / scale::RECENT..count)))
        .all(|it| step.height(&recent[it]) >= LEAST_HEIGHT)
}
