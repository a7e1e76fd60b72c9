//! Some time of the history, and how the watcher asks for it.

use std::ops::Range;
use std::time::Duration;

use flame_profile::{Metric, Profile, Slice, View};

use super::level::Level;
use super::subject::{Subject, Subjects};
use crate::diff::Comparison;
use crate::verdict::Verdict;

/// A profile that sums slices of time. Times are in nanoseconds since 1970.
pub struct Stretch {
    /// With the columns of [`Profile::cpu`].
    pub profile: Profile,
    /// Each with its span, the oldest first.
    pub slices: Vec<(Range<i64>, Slice)>,
}

/// What the watcher wants of the history. The answer may hold other services too.
pub struct Question<'a> {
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
pub(super) struct Source<'a> {
    pub history: History<'a>,
    pub subject: &'a Subject,
    pub has_children: bool,
}

impl Source<'_> {
    pub fn read(&self, range: Range<i64>, slice: i64) -> Stretch {
        let all = (self.history)(&Question {
            range,
            slice,
            owner: Some(&self.subject.owner),
            service: (!self.has_children).then_some(&self.subject.service),
        });
        let subjects = Subjects::of(&all.profile);
        let wanted = subjects.all.get_index_of(self.subject);
        let is_kept = |row: usize| wanted.is_some() && subjects.of_rows[row] == wanted;
        if (0..subjects.of_rows.len()).all(is_kept) {
            return all;
        }
        let (spans, slices): (Vec<_>, Vec<_>) = all.slices.into_iter().unzip();
        let (profile, slices) = all.profile.only_rows(is_kept, &slices);
        let slices = spans.into_iter().zip(slices).collect();
        Stretch { profile, slices }
    }
}

impl Stretch {
    /// A single window.
    pub fn of_window(profile: Profile, span: Range<i64>) -> Self {
        let time = profile.metric_index(Metric::TIME).unwrap_or(0);
        let rows = (0..).zip(profile.rows().map(|row| (row.values[time] / 1e9) as f32));
        let slice = Slice {
            sampled: profile.duration.unwrap_or_default(),
            period: Duration::from_nanos((profile.total(time) / profile.total(0)) as u64),
            rows: rows.collect(),
            ..Slice::default()
        };
        let slices = vec![(span, slice)];
        Self { profile, slices }
    }

    /// The positions of the slices whose midpoints are in `range`.
    pub(super) fn places(&self, range: &Range<i64>) -> Range<usize> {
        let place =
            |time| (self.slices).partition_point(|(it, _)| it.start.midpoint(it.end) < time);
        place(range.start)..place(range.end)
    }

    /// One for each slice. `weigh` says of a row whether it is in the signal, or that it is left out.
    pub(super) fn levels(&self, weigh: impl Fn(usize) -> Option<bool>) -> Vec<Level> {
        let level = |(_, slice): &(_, Slice)| {
            let mut level = Level {
                seconds: slice.sampled.as_secs_f64(),
                ..Level::default()
            };
            for &(row, seconds) in &slice.rows {
                if let Some(is_in) = weigh(row as usize) {
                    level.whole += f64::from(seconds);
                    level.weight += if is_in { f64::from(seconds) } else { 0.0 };
                }
            }
            level.samples = level.whole / slice.period.as_secs_f64().max(f64::MIN_POSITIVE);
            level
        };
        self.slices.iter().map(level).collect()
    }

    /// The verdicts on one range of a stretch against another.
    pub(super) fn compare(sides: [(&Self, &Range<i64>); 2]) -> Vec<Verdict> {
        let [before, after] = sides.map(|(stretch, range)| {
            let slices = stretch.slices[stretch.places(range)].iter();
            let slices = Vec::from_iter(slices.map(|it| it.1.clone()));
            (stretch.profile.in_slices(&slices), slices)
        });
        let slices = [before.1, after.1];
        let comparison = Comparison::with_slices(&before.0, &after.0, slices, &View::default());
        comparison.map_or(Vec::new(), |it| it.verdicts().to_vec())
    }
}
