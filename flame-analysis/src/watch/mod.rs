//! Finding regressions unasked, as windows close. `docs/watcher.md` says what is reported.
//!
//! `tally` sums each window by `subject` and `signal`, and `screen` keeps those sums and picks the
//! few suspects. Only for them is the history read: `examine` gets the verdict, `warm_up` and
//! `habit` excuse what is no regression, and the `ledger` follows each `change` to its end.
//!
//! Times are in nanoseconds since 1970.

mod change;
mod examine;
mod habit;
mod ledger;
mod level;
mod memory;
mod scale;
mod screen;
mod signal;
mod source;
mod stretch;
mod subject;
mod tally;
mod warm_up;

use std::ops::Range;

use change::Followed;
pub use change::{Change, Notice};
use examine::Examination;
use flame_profile::Measure;
use ledger::Ledger;
pub use level::{Step, Yardstick};
use scale::Scale;
use screen::{Screen, Suspect};
use signal::Job;
pub use signal::Signal;
use source::Source;
pub use source::{History, Question};
pub use stretch::Stretch;
pub use subject::Subject;
use tally::{Block, Counter};

/// Each window allows for so many verdicts, and for more on a busy host. So many can be saved up.
const LOOKS_A_WINDOW: f64 = 0.1;
const LOOKS_A_CORE: f64 = 0.02;
const MOST_LOOKS: f64 = 64.0;

/// In blocks. What still looks like a warm-up after so long is none.
const LONGEST_WARM_UP: usize = 60;

/// Watches one history.
pub struct Watch {
    measure: Measure,
    /// The quick one and the slow one.
    screens: [Screen; 2],
    /// The end of the last window.
    now: i64,
    looks_left: f64,
    ledger: Ledger,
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
            ledger: Ledger::default(),
            warming: Vec::new(),
        }
    }

    /// Goes on from an earlier run: with the changes that it told, and its last windows before `now`.
    pub fn resume(&mut self, told: Vec<(u64, Change)>, now: i64, history: History<'_>) {
        let told = told
            .into_iter()
            .filter(|it| !it.1.steps.is_empty() || it.1.end.is_some());
        (self.ledger.told).extend(told.map(|(id, change)| Followed::new(id, change)));
        let scale = self.screens[0].scale;
        let stretch = history(&Question {
            measure: self.measure,
            range: now - scale.blocks(2 * scale::BLOCKS)..now,
            slice: scale.window,
            owner: None,
            service: None,
        });
        let counter = Counter::new(&stretch);
        for (span, slice) in &stretch.slices {
            self.add(&counter.window(span, slice));
        }
    }

    /// Takes a window that the history has just got, and returns what is to be told.
    pub fn observe(&mut self, window: &Stretch, history: History<'_>) -> Vec<Notice> {
        let (counter, mut notices) = (Counter::new(window), Vec::new());
        for (span, slice) in &window.slices {
            let block = counter.window(span, slice);
            let cores = if self.measure == Measure::Cpu {
                block.level()
            } else {
                0.0
            };
            self.looks_left =
                MOST_LOOKS.min(self.looks_left + LOOKS_A_WINDOW + LOOKS_A_CORE * cores);
            let has_closed = self.add(&block);
            for is_slow in [false, true] {
                if has_closed[usize::from(is_slow)] {
                    self.follow(is_slow, history, &mut notices);
                    self.review(is_slow, history, &mut notices);
                }
            }
        }
        if self.measure == Measure::Memory {
            self.tell_kills(window, history, &mut notices);
        }
        notices
    }

    fn tell_kills(&mut self, window: &Stretch, history: History<'_>, notices: &mut Vec<Notice>) {
        for (subject, count) in memory::kills(&window.profile) {
            if !self.ledger.knows_kills(&subject, self.now) && self.looks_left >= 1.0 {
                self.looks_left -= 1.0;
                let source = source(&self.screens, self.measure, &subject, history);
                let quick = self.screens[0].scale;
                notices.push(self.ledger.admit_kills(count, &source, quick, self.now));
            }
        }
    }

    /// Returns for each screen whether a block has closed.
    fn add(&mut self, window: &Block) -> [bool; 2] {
        // The clock was set back, so the blocks' times no longer say where their windows are.
        if window.span.start.midpoint(window.span.end) < self.now {
            self.screens = (self.screens.each_ref()).map(|it| Screen::new(it.scale));
            self.warming.clear();
        }
        self.now = window.span.end;
        let [quick, slow] = &mut self.screens;
        (quick.add(window)).map_or([false; 2], |block| [true, slow.add(block).is_some()])
    }

    fn follow(&mut self, is_slow: bool, history: History<'_>, notices: &mut Vec<Notice>) {
        let screen = &self.screens[usize::from(is_slow)];
        let Some(recent) = screen.recent() else {
            return;
        };
        notices.extend(self.ledger.age(screen, &recent));
        for followed in &mut self.ledger.told {
            let change = &followed.change;
            if change.is_slow != is_slow || change.end.is_some() {
                continue;
            }
            let (subject, signal) = (change.subject.clone(), change.steps[0].signal);
            let levels = screen.recent_levels(&subject, signal);
            if followed.may_have_ended(&recent, &levels) && self.looks_left >= 1.0 {
                self.looks_left -= 1.0;
                let source = source(&self.screens, self.measure, &subject, history);
                notices.extend(followed.end(&source, screen.scale, &recent));
            }
        }
    }

    fn review(&mut self, is_slow: bool, history: History<'_>, notices: &mut Vec<Notice>) {
        let (screen, now) = (&mut self.screens[usize::from(is_slow)], self.now);
        let (Some(usual), Some(recent), scale) = (screen.usual(), screen.recent(), screen.scale)
        else {
            return;
        };
        let mut suspects = screen.suspects(self.measure, |screen, subject| {
            jobs(screen, &self.ledger, self.measure, subject, usual.start)
        });
        suspects.retain(|suspect| {
            let known = self
                .warming
                .iter_mut()
                .find(|it| it.suspect.subject == suspect.subject);
            known
                .map(|it| it.due = if it.is_slow == is_slow { now } else { it.due })
                .is_none()
        });
        let due = (self.warming).extract_if(.., |it| it.is_slow == is_slow && it.due <= now);
        let mut cases = Vec::from_iter(due.map(|it| (it.suspect, it.usual, it.since)));
        cases.extend(suspects.into_iter().map(|it| (it, usual.clone(), now)));
        for (suspect, usual, since) in cases.into_iter().take(self.looks_left as usize) {
            self.looks_left -= 1.0;
            let source = source(&self.screens, self.measure, &suspect.subject, history);
            let ranges = [usual.clone(), recent.clone()];
            let screen = &self.screens[usize::from(is_slow)];
            let examination = Examination {
                source: &source,
                scale,
                ranges: &ranges,
                suspected: &suspect.signals,
                known: &self.ledger.known_signals(&suspect.subject, usual.start),
                ended: &match self.measure {
                    Measure::Cpu => self.ledger.ended_signals(&suspect.subject, usual.start),
                    Measure::Waits | Measure::Memory => Vec::new(),
                },
                jobs: &jobs(
                    screen,
                    &self.ledger,
                    self.measure,
                    &suspect.subject,
                    usual.start,
                ),
            };
            let (rises, is_compiling) = examination.rises();
            self.screens[usize::from(is_slow)].count_look(&suspect.subject, !rises.is_empty());
            let may_wait = now - since < scale.blocks(LONGEST_WARM_UP);
            // A warm-up can also hide a regression, which would later seem usual.
            let is_open =
                rises.iter().any(|it| it.may_be_warm_up) || (is_compiling && rises.is_empty());
            if may_wait && is_open {
                self.warming.push(Warming {
                    suspect,
                    is_slow,
                    usual,
                    since,
                    due: now + (now - since) / 3,
                });
            } else {
                notices.extend(self.ledger.admit(rises, &source, scale, &ranges));
            }
        }
    }
}

/// The work since `start` that is left out of a subject's comparisons.
fn jobs(
    screen: &Screen,
    ledger: &Ledger,
    measure: Measure,
    subject: &Subject,
    start: i64,
) -> Vec<Job> {
    let known = ledger.jobs(subject, start, screen.scale);
    match measure {
        Measure::Cpu => screen.with_burst(subject, known),
        Measure::Waits | Measure::Memory => known,
    }
}

fn source<'a>(
    screens: &[Screen],
    measure: Measure,
    subject: &'a Subject,
    history: History<'a>,
) -> Source<'a> {
    Source {
        history,
        measure,
        subject,
        has_children: screens.iter().any(|it| it.has_children(subject)),
    }
}
