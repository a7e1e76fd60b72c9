//! The changes that a watcher knows of: those that it has told, and those that it has excused.

use std::ops::Range;

use super::change::{Change, FOLLOWED_FOR, Followed, HOUR, Notice};
use super::examine::Rise;
use super::habit::Habits;
use super::level::Yardstick;
use super::scale::{self, Scale};
use super::screen::Screen;
use super::signal::{Job, Signal};
use super::source::Source;
use super::subject::Subject;

#[derive(Default)]
pub(super) struct Ledger {
    /// Ended or not.
    pub told: Vec<Followed>,
    /// Those that the service has had before, each with the time at which it has outlasted that.
    excused: Vec<(Notice, i64)>,
}

impl Ledger {
    fn changes_of(&self, subject: &Subject) -> impl Iterator<Item = (&Change, bool)> {
        let told = self.told.iter().map(|it| (&it.change, true));
        let excused = self.excused.iter().map(|it| (&it.0.change, false));
        told.chain(excused)
            .filter(move |it| it.0.subject == *subject)
    }

    /// Those of the open changes that the time from `start` on does not have throughout. A leak is
    /// one change for a day, however far it goes.
    pub fn known_signals(&self, subject: &Subject, start: i64) -> Vec<Signal> {
        let changes = self.changes_of(subject).filter(|(it, is_told)| {
            let is_leak = *is_told && it.steps.iter().any(|it| it.yardstick == Yardstick::Size);
            it.end.is_none() && it.onset > start - if is_leak { 24 * HOUR } else { 0 }
        });
        changes
            .flat_map(|it| &it.0.steps)
            .map(|it| it.signal)
            .collect()
    }

    /// Those of the told changes that have ended since `start`.
    pub fn ended_signals(&self, subject: &Subject, start: i64) -> Vec<Signal> {
        let ended =
            (self.changes_of(subject)).filter(|(it, is_told)| *is_told && it.end > Some(start));
        let steps = ended.flat_map(|it| &it.0.steps);
        steps.map(|it| it.signal).collect()
    }

    /// The extra work since `start` that is excused or over, and would only blur a comparison.
    pub fn jobs(&self, subject: &Subject, start: i64, scale: Scale) -> Vec<Job> {
        let margin = scale.blocks(scale::GAP);
        // What came with a build may have been inlined before, and goes on after the change ends.
        let told = self.told.iter().map(|it| &it.change);
        let over = told.filter(|it| !it.is_deployed && it.end.is_some());
        // What may never end becomes the usual, or a regression could hide in it.
        let excused = self
            .excused
            .iter()
            .filter_map(|(Notice { change, .. }, until)| {
                (*until < i64::MAX || change.onset + margin > start).then_some(change)
            });
        let passing = over
            .chain(excused)
            .filter(|it| it.subject == *subject && it.end.is_none_or(|end| end + margin > start));
        let jobs = passing.flat_map(|change| {
            let time = change.onset - margin..change.end.map_or(i64::MAX, |it| it + margin);
            let steps = change.steps.iter();
            let steps = steps.filter(|it| {
                it.yardstick == Yardstick::Share && it.values[0] < scale::NEXT_TO_NONE
            });
            steps.map(move |it| Job {
                signal: it.signal,
                time: time.clone(),
            })
        });
        jobs.collect()
    }

    /// Forgets what is old, and returns the excused changes of a screen that have outlasted their excuse.
    pub fn age(&mut self, screen: &Screen, recent: &Range<i64>) -> Vec<Notice> {
        let (now, mut overdue) = (recent.end, Vec::new());
        self.excused.retain_mut(|(notice, until)| {
            let change = &mut notice.change;
            if let Some(end) = change.end {
                return now - end < screen.scale.longest_comparison();
            }
            if change.is_slow == screen.scale.is_slow() {
                let levels = screen.recent_levels(&change.subject, change.steps[0].signal);
                if now >= *until && change.is_high(&levels) {
                    overdue.push(notice.clone());
                    return false;
                }
                change.end = change.is_back(&levels).then(|| recent.start.midpoint(now));
            }
            now - change.onset < FOLLOWED_FOR
        });
        (self.told).retain(|it| now - it.change.end.unwrap_or(it.change.onset) < FOLLOWED_FOR);
        self.told.extend(overdue.iter().map(Followed::from));
        overdue
    }

    /// Whether a kill at `time` belongs to one that was told.
    pub fn knows_kills(&self, subject: &Subject, time: i64) -> bool {
        (self.changes_of(subject)).any(|(it, _)| it.steps.is_empty() && it.end > Some(time))
    }

    /// `count` processes were killed in the last window of the `quick` screen, which ends `now`.
    pub fn admit_kills(
        &mut self,
        count: u32,
        source: &Source<'_>,
        quick: Scale,
        now: i64,
    ) -> Notice {
        let ranges = [
            now - quick.blocks(scale::BLOCKS)..now - quick.blocks(2),
            now - quick.blocks(1)..now,
        ];
        let notice = Notice {
            id: Notice::new_id(),
            is_end: false,
            change: Change {
                subject: source.subject.clone(),
                steps: Vec::new(),
                is_slow: false,
                is_deployed: false,
                onset: now - quick.window / 2,
                end: Some(now + HOUR),
                high: ranges[1].clone(),
            },
            verdicts: source.verdicts_on_kills(&ranges, quick.slice(), count),
            ranges,
        };
        self.told.push((&notice).into());
        notice
    }

    /// Excuses the rises that are habits, and makes one change of the others.
    pub fn admit(
        &mut self,
        rises: Vec<Rise>,
        source: &Source<'_>,
        scale: Scale,
        ranges: &[Range<i64>; 2],
    ) -> Option<Notice> {
        let told = self
            .changes_of(source.subject)
            .filter(|it| it.1 && !it.0.steps.is_empty());
        let told = Vec::from_iter(told.map(|it| it.0.as_told()));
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
                is_deployed: verdict.build_changed == Some(true)
                    && verdict
                        .started
                        .is_some_and(|it| it.saturating_mul(1_000_000_000) == onset),
                told: &told,
            };
            let notice = Notice {
                id: Notice::new_id(),
                is_end: false,
                change: Change {
                    subject: source.subject.clone(),
                    steps: vec![step],
                    is_slow: scale.is_slow(),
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
        news.inspect(|it| self.told.push(it.into()))
    }
}
