//! The verdict on a suspect, and the further tests that a regression must pass to be told unasked.

use std::ops::Range;

use flame_profile::Measure;

use super::level::{Level, Step};
use super::scale::{self, Scale};
use super::signal::{Job, Signal};
use super::source::Source;
use super::stretch::Stretch;
use super::{memory, warm_up};
use crate::Basis;
use crate::verdict::{self, Kind, Verdict};

/// The watcher compares thousands of times a day, so it asks far more than one verdict does.
const LEAST_SCORE: f64 = 4.0;
/// Of what the same work cost the service before.
const LEAST_GROWTH: f64 = 0.12;
/// Of each quarter of the recent time, and of its last block.
const LEAST_HEIGHT: f64 = 0.4;
/// Two slices that are so low, and so surely, lie between two bursts.
const PAUSE_HEIGHT: f64 = 0.1;
const PAUSE_SCORE: f64 = 5.0;
/// A change may seem to begin so many slices into the recent time.
const LATEST_ONSET: usize = 1;
/// See [`may_be_traffic`].
const MOST_WORK: f64 = 0.65;
/// So many of the screen's signals can stand in for a culprit's own code and the libraries that it calls.
const STAND_INS: usize = 8;

pub(super) struct Examination<'a> {
    pub source: &'a Source<'a>,
    pub scale: Scale,
    /// The usual time and the recent time.
    pub ranges: &'a [Range<i64>; 2],
    /// Those that the screen found high.
    pub suspected: &'a [Signal],
    /// Those of changes that are known already. Their stacks are left out.
    pub known: &'a [Signal],
    /// Those of changes that are over. Every other share has risen by that alone.
    pub ended: &'a [Signal],
    /// These are left out of the verdict too.
    pub jobs: &'a [Job],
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
    /// The largest first, and whether a JIT is still at work in the service.
    pub fn rises(&self) -> (Vec<Rise>, bool) {
        let (measure, all) = (
            self.source.measure,
            self.ranges[0].start..self.ranges[1].end,
        );
        let mut stretch = self.source.read(all, self.scale.slice());
        let [usual, recent] = self.ranges.each_ref().map(|it| stretch.places(it));
        if usual.is_empty() || recent.len() < scale::RECENT {
            return Default::default();
        }
        let unwatched = stretch.unwatched_rows();
        let compiler = stretch.levels(|row| Some(measure == Measure::Cpu && unwatched[row]));
        let [was_compiling, is_compiling] =
            [usual.clone(), recent.end - recent.len() / 2..recent.end]
                .map(|it| warm_up::is_compiling(&compiler[it]));
        stretch.leave_out(&unwatched, |_| true);
        for job in self.jobs {
            let rows = stretch.signals().rows_in(&[job.signal]);
            stretch.leave_out(&rows, |it| job.ran_in(it));
        }

        let (stretch, signals) = (&stretch, stretch.signals());
        let [known, ended] = [self.known, self.ended].map(|it| signals.rows_in(it));
        let levels_of = |wanted: &[Signal]| {
            let rows = signals.rows_in(wanted);
            stretch.levels(|row| (!known[row]).then(|| rows[row]))
        };
        let sums = |levels: &[Level]| [&usual, &recent].map(|it| levels[it.clone()].iter().sum());
        let series = |signal: &Signal| {
            let levels = levels_of(&[*signal]);
            let sides = [&levels[usual.clone()], &levels[recent.clone()]];
            let step = Step::new(*signal, measure, sums(&levels));
            (step.yardstick.score(sides), step, levels)
        };
        let rose_beside_the_rest = |step: &Step| {
            let rows = signals.rows_in(&[step.signal]);
            let is_kept = |row: usize| !known[row] && (rows[row] || !ended[row]);
            let levels = stretch.levels(|row| is_kept(row).then(|| rows[row]));
            (step.yardstick).score([&levels[usual.clone()], &levels[recent.clone()]]) >= LEAST_SCORE
        };
        let best = |signals: &[Signal]| {
            let telling = signals.iter().map(series).filter(|it| it.0 >= LEAST_SCORE);
            let telling = telling.filter(|it| self.ended.is_empty() || rose_beside_the_rest(&it.1));
            telling.max_by(|a, b| a.1.size().total_cmp(&b.1.size()))
        };

        let verdicts = self.verdicts(stretch).into_iter();
        let rises = verdicts
            .filter(|it| it.kind == Kind::Regression)
            .filter_map(|verdict| {
                let stand_ins = &self.suspected[..STAND_INS.min(self.suspected.len())];
                let culprit = verdict.culprit.as_ref();
                let may_stand_in =
                    measure != Measure::Cpu || culprit.is_some_and(|it| it.is_own_code);
                let is_large = |(_, step, levels): &(f64, Step, Vec<Level>)| {
                    step.exceeds(LEAST_GROWTH, scale::least_excess(measure), sums(levels)[1])
                };
                let named = culprit.and_then(|it| best(&signals.named(&it.function)));
                let (_, step, levels) = (named.filter(is_large))
                    .or_else(|| best(stand_ins).filter(|it| may_stand_in && is_large(it)))?;
                let after = &levels[recent.clone()];
                let (onset, has_lasted) = if measure == Measure::Memory {
                    (
                        memory::onset(&step, &levels[..recent.end]),
                        memory::has_stayed(&step, after),
                    )
                } else {
                    let onset = onset(&step, &levels[..recent.end]);
                    (
                        onset,
                        onset <= recent.start + LATEST_ONSET && is_steady(&step, after),
                    )
                };
                let matters = !was_compiling || warm_up::is_firm(&step, after);
                let is_excused =
                    || match [verdict.build_changed, verdict.restarted].contains(&Some(true)) {
                        true => {
                            let with_callees = Signal {
                                is_own_code: false,
                                ..step.signal
                            };
                            let mut around = vec![vec![with_callees], signals.around(step.signal)];
                            // The callees of a function that is no longer inlined ran before.
                            let is_new = step.values[0] < scale::NEXT_TO_NONE;
                            around.extend(is_new.then(|| signals.within(step.signal)));
                            (measure == Measure::Cpu && may_be_renamed(sums(&levels)))
                                || around
                                    .iter()
                                    .any(|it| step.has_only_moved(sums(&levels_of(it))))
                        }
                        false => measure == Measure::Cpu && may_be_traffic(sums(&levels)),
                    };
                (has_lasted && matters && !is_excused()).then(|| Rise {
                    may_be_warm_up: (is_compiling && !warm_up::is_firm(&step, after))
                        || (verdict.restarted == Some(true) && warm_up::is_fading(&step, after)),
                    onset: self.at_restart(stretch.slices[onset].0.start, &verdict),
                    verdict,
                    step,
                })
            });
        (rises.collect(), is_compiling)
    }

    fn verdicts(&self, stretch: &Stretch) -> Vec<Verdict> {
        match stretch.measure {
            Measure::Cpu => Stretch::compare(self.ranges.each_ref().map(|it| (stretch, it)))
                .map_or(Vec::new(), |it| it.verdicts().to_vec()),
            Measure::Waits => (self.source).verdicts_on_waits(self.ranges, self.scale.slice()),
            Measure::Memory => self.source.verdicts(self.ranges, self.scale.slice()),
        }
    }

    /// A restart tells the moment better than samples do.
    fn at_restart(&self, onset: i64, verdict: &Verdict) -> i64 {
        let restart = verdict.started.filter(|_| verdict.restarted == Some(true));
        (restart.map(|it| it.saturating_mul(1_000_000_000)))
            .filter(|it| it.abs_diff(onset) <= self.scale.blocks(1) as u64)
            .unwrap_or(onset)
    }
}

/// A function that does most of a service's work takes all of its traffic too, while the rest may
/// be timers. Then only a total that has stayed, as a busy thread's does, tells a regression.
fn may_be_traffic([before, after]: [Level; 2]) -> bool {
    let growth = |of: fn(Level) -> f64| of(after) / after.seconds - of(before) / before.seconds;
    before.weight > MOST_WORK * before.whole && growth(|it| it.whole) > growth(|it| it.weight) / 2.0
}

/// A new build's new function that has added little to its service has taken another's place.
/// Only in a thread that is always busy would the total stay in any case.
fn may_be_renamed([before, after]: [Level; 2]) -> bool {
    let totals = [before, after].map(|it| it.whole / it.seconds);
    before.weight < scale::NEXT_TO_NONE * before.whole
        && totals[1] - totals[0] < after.weight / after.seconds / 2.0
        && !verdict::is_zero_sum(Basis::CORES, totals)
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
    let (count, all): (_, Level) = (recent.len(), recent.iter().sum());
    let is_pause = |levels: &[Level]| {
        step.height(levels) < PAUSE_HEIGHT
            && step.yardstick.score([&[levels.iter().sum()], &[all]]) > PAUSE_SCORE
    };
    let quarters = (0..4).map(|it| it * count / 4..(it + 1) * count / 4);
    (quarters.chain(std::iter::once(count - count / scale::RECENT..count)))
        .all(|it| step.height(&recent[it]) >= LEAST_HEIGHT)
        && !recent.windows(2).any(is_pause)
}
