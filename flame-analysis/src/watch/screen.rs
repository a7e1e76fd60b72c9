//! The cheap look at each window: which signals have stood higher than before for long enough.

use std::collections::VecDeque;
use std::ops::Range;

use flame_profile::Measure;
use foldhash::HashMap;

use super::level::{Level, Step, Yardstick};
use super::scale::{self, Scale};
use super::signal::Signal;
use super::subject::Subject;
use super::tally::Tally;

/// The screen asks less than an examination does, so that it loses nothing which that would find.
const LEAST_SCORE: f64 = 4.0;
const LEAST_GROWTH: f64 = 0.07;
const LEAST_HEIGHT: f64 = 0.3;

/// A share also rises when another part falls. Then its own rate has not.
const LEAST_SCORE_OF_RATE: f64 = 2.0;

/// A signal is examined so many times in a row, as the first looks may come too early.
const MOST_LOOKS: u8 = 4;

/// The tallies of the last blocks of windows.
pub(super) struct Screen {
    pub scale: Scale,
    blocks: VecDeque<Block>,
    open: Block,
    /// How often each signal that stands high has been examined.
    looks: HashMap<Subject, HashMap<Signal, u8>>,
}

#[derive(Default)]
struct Block {
    span: Range<i64>,
    windows: usize,
    seconds: f64,
    tallies: HashMap<Subject, Tally>,
}

/// A subject that is worth a verdict.
pub(super) struct Suspect {
    pub subject: Subject,
    /// The largest first.
    pub signals: Vec<Signal>,
    pub excess: f64,
}

impl Screen {
    pub fn new(scale: Scale) -> Self {
        Self {
            scale,
            blocks: VecDeque::new(),
            open: Block::default(),
            looks: HashMap::default(),
        }
    }

    /// Returns whether the window has closed a block.
    pub fn add(&mut self, span: &Range<i64>, seconds: f64, tallies: &[(&Subject, Tally)]) -> bool {
        let open = &mut self.open;
        if open.windows == 0 {
            open.span.start = span.start;
        }
        open.span.end = span.end;
        open.windows += 1;
        open.seconds += seconds;
        for (subject, tally) in tallies {
            match open.tallies.get_mut(*subject) {
                Some(sum) => sum.add(tally),
                None => _ = open.tallies.insert((*subject).clone(), tally.clone()),
            }
        }
        if open.windows < self.scale.block {
            return false;
        }
        open.tallies.values_mut().for_each(Tally::drop_slivers);
        self.blocks.push_back(std::mem::take(open));
        if self.blocks.len() > scale::BLOCKS {
            self.blocks.pop_front();
        }
        true
    }

    /// The time that a change must have lasted, once there are so many blocks.
    pub fn recent(&self) -> Option<Range<i64>> {
        let first = self.blocks.len().checked_sub(scale::RECENT)?;
        Some(self.blocks[first].span.start..self.blocks.back()?.span.end)
    }

    /// The time to compare that with, once there is enough of it.
    pub fn usual(&self) -> Option<Range<i64>> {
        let count = self.usual_blocks()?;
        Some(self.blocks[0].span.start..self.blocks[count - 1].span.end)
    }

    fn usual_blocks(&self) -> Option<usize> {
        let count = self.blocks.len().checked_sub(scale::RECENT + scale::GAP)?;
        (count >= scale::FEWEST_USUAL).then_some(count)
    }

    pub fn has_children(&self, subject: &Subject) -> bool {
        let blocks = self.blocks.iter().chain([&self.open]);
        (blocks.filter_map(|it| it.tallies.get(subject))).any(|it| it.has_children)
    }

    /// One for each block of the recent time.
    pub fn recent_levels(&self, subject: &Subject, signal: Signal) -> Vec<Level> {
        let mut levels = Vec::from_iter(self.levels(&self.tallies(subject), signal));
        levels.split_off(levels.len().saturating_sub(scale::RECENT))
    }

    fn tallies(&self, subject: &Subject) -> Vec<Option<&Tally>> {
        (self.blocks.iter().map(|it| it.tallies.get(subject))).collect()
    }

    fn levels(&self, tallies: &[Option<&Tally>], signal: Signal) -> impl Iterator<Item = Level> {
        (self.blocks.iter().zip(tallies)).map(move |(block, tally)| Level {
            seconds: block.seconds,
            ..tally.map(|it| it.level(signal)).unwrap_or_default()
        })
    }

    /// Those with a high signal that has not had all its looks.
    pub fn suspects(&mut self, measure: Measure) -> Vec<Suspect> {
        let (mut earlier, mut suspects) = (std::mem::take(&mut self.looks), Vec::new());
        let (Some(usual), Some(newest)) = (self.usual_blocks(), self.blocks.back()) else {
            return suspects;
        };
        let least = scale::least_excess(measure);
        for (subject, tally) in &newest.tallies {
            if tally.whole < least * newest.seconds {
                continue;
            }
            let (tallies, mut levels) = (self.tallies(subject), Vec::new());
            let high = tally.signals().filter_map(|signal| {
                levels.clear();
                levels.extend(self.levels(&tallies, signal));
                let sides = [&levels[..usual], &levels[usual + scale::GAP..]];
                Some((signal, excess_if_high(signal, measure, sides)?))
            });
            let mut high = Vec::from_iter(high);
            high.sort_by(|a, b| b.1.total_cmp(&a.1));
            let Some(&(_, excess)) = high.first() else {
                continue;
            };
            let known = earlier.remove(subject).unwrap_or_default();
            let looks = |it: &(Signal, f64)| (it.0, known.get(&it.0).copied().unwrap_or(0));
            let looks = HashMap::from_iter(high.iter().map(looks));
            if looks.values().any(|&it| it < MOST_LOOKS) {
                suspects.push(Suspect {
                    subject: subject.clone(),
                    signals: high.iter().map(|it| it.0).collect(),
                    excess,
                });
            }
            self.looks.insert(subject.clone(), looks);
        }
        suspects.sort_by(|a, b| b.excess.total_cmp(&a.excess));
        suspects
    }

    /// `is_settled` if another look could add nothing.
    pub fn count_look(&mut self, subject: &Subject, is_settled: bool) {
        let looks = self.looks.get_mut(subject).into_iter();
        for count in looks.flat_map(|it| it.values_mut()) {
            *count = MOST_LOOKS.min(*count + if is_settled { MOST_LOOKS } else { 1 });
        }
    }
}

fn excess_if_high(signal: Signal, measure: Measure, sides: [&[Level]; 2]) -> Option<f64> {
    let sums: [Level; 2] = sides.map(|it| it.iter().sum());
    let step = Step::new(signal, measure, sums);
    let score = |it: Yardstick| it.score([&sums[..1], &sums[1..]]);
    // A service that has just begun, or that works in spells, has no usual level.
    let is_running =
        |side: &[Level]| 2 * side.iter().filter(|it| it.whole > 0.0).count() > side.len();
    let is_high = step.exceeds(LEAST_GROWTH, scale::least_excess(measure), sums[1])
        && is_running(sides[0])
        && (sides[1].chunks(scale::RECENT / 4)).all(|it| step.height(it) >= LEAST_HEIGHT)
        && score(step.yardstick) >= LEAST_SCORE
        && score(Yardstick::Rate) >= LEAST_SCORE_OF_RATE;
    is_high.then(|| step.excess(sums[1]))
}
