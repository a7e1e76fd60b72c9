//! Finding regressions unasked, as windows close. `docs/watcher.md` gives the method.
//!
//! `tally` sums each window by `subject` and `signal`, and `screen` keeps those sums and picks the
//! few suspects. Only for them is the history read: `examine` gets the verdict, `warm_up` and
//! `habit` excuse what is no regression, and `change` follows the rest to its end.
//!
//! Times are in nanoseconds since 1970.

mod change;
mod examine;
mod habit;
mod level;
mod scale;
mod screen;
mod signal;
mod stretch;
mod subject;
mod tally;
mod warm_up;

use std::ops::Range;

pub use change::Change;
use change::{FOLLOWED_FOR, Followed};
use examine::{Examination, Rise};
use flame_profile::Measure;
use habit::Habits;
pub use level::{Step, Yardstick};
use scale::Scale;
use screen::{Screen, Suspect};
pub use signal::Signal;
use stretch::Source;
pub use stretch::{History, Question, Stretch};
pub use subject::Subject;
use tally::Counter;

use crate::verdict::Verdict;

/// Each window allows for so many examinations, and so many can be saved up.
const LOOKS_A_WINDOW: f64 = 0.125;
const MOST_LOOKS: f64 = 64.0;

/// In blocks. What still looks like a warm-up after so long is none.
const LONGEST_WARM_UP: usize = 60;

/// That a change has begun, or ended.
#[derive(Clone, Debug)]
pub struct Notice {
    /// The same for a change's beginning and its end.
    pub id: u64,
    /// It has an end only in the second notice.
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

/// Watches one history.
pub struct Watch {
    measure: Measure,
    /// The quick one and the slow one.
    screens: [Screen; 2],
    /// The end of the last window.
    now: i64,
    looks_left: f64,
    /// Those that were told, ended or not.
    followed: Vec<Followed>,
    /// Those that the service has had before, each with the time at which it has outlasted that.
    excused: Vec<(Notice, i64)>,
    warming: Vec<Warming>,
}

/// A suspect that is examined again later, against the time before it began to warm up.
struct Warming {
    suspect: Suspect,
    is_slow: bool,
    usual: Range<i64>,
    since: i64,
    due: i64,
}

impl Watch {
    /// For windows of this length.
    pub fn new(measure: Measure, window: i64) -> Self {
        Self {
            measure,
            screens: Scale::all(window).map(Screen::new),
            now: i64::MIN,
            looks_left: MOST_LOOKS,
            followed: Vec::new(),
            excused: Vec::new(),
            warming: Vec::new(),
        }
    }

    /// Goes on from an earlier run: with the changes that it told, and its last windows before `now`.
    pub fn resume(&mut self, told: Vec<(u64, Change)>, now: i64, history: History<'_>) {
        let told = told.into_iter().filter(|it| !it.1.steps.is_empty());
        (self.followed).extend(told.map(|(id, change)| Followed::new(id, change)));
        let scale = self.screens[0].scale;
        let stretch = history(&Question {
            range: now - scale.blocks(2 * scale::BLOCKS)..now,
            slice: scale.window,
            owner: None,
            service: None,
        });
        let counter = Counter::new(&stretch.profile);
        for (span, slice) in &stretch.slices {
            self.add(&counter, span, slice);
        }
    }

    /// Takes a window that the history has just got, and returns what is to be told.
    pub fn observe(&mut self, window: &Stretch, history: History<'_>) -> Vec<Notice> {
        let (counter, mut notices) = (Counter::new(&window.profile), Vec::new());
        for (span, slice) in &window.slices {
            self.looks_left = MOST_LOOKS.min(self.looks_left + LOOKS_A_WINDOW);
            let has_closed = self.add(&counter, span, slice);
            for is_slow in [false, true] {
                if has_closed[usize::from(is_slow)] {
                    self.follow(is_slow, history, &mut notices);
                    self.review(is_slow, history, &mut notices);
                }
            }
        }
        notices
    }

    /// Returns for each screen whether a block has closed.
    fn add(
        &mut self,
        counter: &Counter<'_>,
        span: &Range<i64>,
        slice: &flame_profile::Slice,
    ) -> [bool; 2] {
        // The clock was set back, so the blocks' times no longer say where their windows are.
        if span.start.midpoint(span.end) < self.now {
            self.screens = (self.screens.each_ref()).map(|it| Screen::new(it.scale));
            self.warming.clear();
        }
        self.now = span.end;
        let (tallies, seconds) = (counter.tallies(slice), slice.sampled.as_secs_f64());
        (self.screens.each_mut()).map(|it| it.add(span, seconds, &tallies))
    }

    fn follow(&mut self, is_slow: bool, history: History<'_>, notices: &mut Vec<Notice>) {
        let (screen, now) = (&self.screens[usize::from(is_slow)], self.now);
        let Some(recent) = screen.recent() else {
            return;
        };
        let levels = |it: &Change| screen.recent_levels(&it.subject, it.steps[0].signal);
        let is_over = |(notice, until): &mut (Notice, i64)| {
            let change = &notice.change;
            change.is_slow == is_slow && (now >= *until || change.is_back(&levels(change)))
        };
        for (notice, _) in self.excused.extract_if(.., is_over) {
            if notice.change.is_high(&levels(&notice.change)) {
                (self.followed).push(Followed::new(notice.id, notice.change.clone()));
                notices.push(notice);
            }
        }
        let is_young = |it: &Change| now.saturating_sub(it.end.unwrap_or(it.onset)) < FOLLOWED_FOR;
        self.excused.retain(|it| is_young(&it.0.change));
        self.followed.retain(|it| is_young(&it.change));
        for followed in &mut self.followed {
            let change = &followed.change;
            if change.is_slow != is_slow
                || change.end.is_some()
                || !followed.may_have_ended(&recent, &levels(&followed.change))
                || self.looks_left < 1.0
            {
                continue;
            }
            self.looks_left -= 1.0;
            let subject = followed.change.subject.clone();
            let source = source(&self.screens, &subject, history);
            if let Some(end) = followed.end(&source, screen.scale, &recent) {
                followed.change.end = Some(end.at);
                notices.push(Notice {
                    id: followed.id,
                    ranges: [followed.change.high.clone(), recent.clone()],
                    change: followed.change.clone(),
                    verdicts: end.verdicts,
                });
            }
        }
    }

    fn review(&mut self, is_slow: bool, history: History<'_>, notices: &mut Vec<Notice>) {
        let (screen, now) = (&mut self.screens[usize::from(is_slow)], self.now);
        let (mut suspects, scale) = (screen.suspects(self.measure), screen.scale);
        let (Some(usual), Some(recent)) = (screen.usual(), screen.recent()) else {
            return;
        };
        suspects.retain(|it| {
            !self
                .warming
                .iter()
                .any(|known| known.suspect.subject == it.subject)
        });
        let due = (self.warming).extract_if(.., |it| it.is_slow == is_slow && it.due <= now);
        let mut cases = Vec::from_iter(due.map(|it| (it.suspect, it.usual, it.since)));
        cases.extend(suspects.into_iter().map(|it| (it, usual.clone(), now)));
        for (suspect, usual, since) in cases.into_iter().take(self.looks_left as usize) {
            self.looks_left -= 1.0;
            let source = source(&self.screens, &suspect.subject, history);
            let (stretch, ranges) = (
                source.read(usual.start..recent.end, scale.slice()),
                [usual.clone(), recent.clone()],
            );
            let examination = Examination {
                measure: self.measure,
                scale,
                ranges: &ranges,
                stretch: &stretch,
                suspected: &suspect.signals,
                known: &self.known_signals(&suspect.subject, usual.start),
            };
            let rises = examination.rises();
            drop(stretch);
            self.screens[usize::from(is_slow)].count_look(&suspect.subject, !rises.is_empty());
            let may_wait = now - since < scale.blocks(LONGEST_WARM_UP);
            if may_wait && rises.iter().any(|it| it.may_be_warm_up) {
                self.warming.push(Warming {
                    suspect,
                    is_slow,
                    usual,
                    since,
                    due: now + scale.blocks(scale::RECENT / 2),
                });
            } else {
                notices.extend(self.admit(rises, &source, is_slow, &ranges));
            }
        }
    }

    /// Those of the changes that the time from `start` on does not have throughout.
    fn known_signals(&self, subject: &Subject, start: i64) -> Vec<Signal> {
        let excused = self.excused.iter().map(|it| &it.0.change);
        let changes = self.followed.iter().map(|it| &it.change).chain(excused);
        let changes = changes.filter(|it| it.subject == *subject && it.end.is_none());
        let steps = changes
            .filter(|it| it.onset > start)
            .flat_map(|it| &it.steps);
        steps.map(|it| it.signal).collect()
    }

    /// Excuses the rises that are habits, and makes one change of the others.
    fn admit(
        &mut self,
        rises: Vec<Rise>,
        source: &Source<'_>,
        is_slow: bool,
        ranges: &[Range<i64>; 2],
    ) -> Option<Notice> {
        let changes = self.followed.iter().map(|it| &it.change);
        let told = changes.filter(|it| it.subject == *source.subject);
        let told = Vec::from_iter(told.map(Change::as_told));
        let scale = self.screens[usize::from(is_slow)].scale;
        let mut news: Option<Notice> = None;
        for Rise {
            verdict,
            step,
            onset,
            ..
        } in rises
        {
            let habits = Habits {
                source,
                scale,
                step: &step,
                onset,
                told: &told,
            };
            let notice = Notice {
                id: Notice::new_id(),
                change: Change {
                    subject: source.subject.clone(),
                    steps: vec![step],
                    is_slow,
                    is_deployed: verdict.build_changed == Some(true),
                    onset,
                    end: None,
                    high: ranges[1].clone(),
                },
                ranges: ranges.clone(),
                verdicts: vec![verdict],
            };
            match (habits.usual_length(), &mut news) {
                (Some(length), _) => {
                    let grace = length.saturating_add(length / 2);
                    let until = (onset + scale.blocks(scale::RECENT)).saturating_add(grace);
                    self.excused.push((notice, until));
                }
                (None, Some(first)) => {
                    first.change.steps.push(step);
                    first.verdicts.extend(notice.verdicts);
                }
                (None, None) => news = Some(notice),
            }
        }
        news.inspect(|it| self.followed.push(Followed::new(it.id, it.change.clone())))
    }
}

fn source<'a>(screens: &[Screen], subject: &'a Subject, history: History<'a>) -> Source<'a> {
    Source {
        history,
        subject,
        has_children: screens.iter().any(|it| it.has_children(subject)),
    }
}
