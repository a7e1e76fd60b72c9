//! Some time of the history.

use std::ops::Range;
use std::time::Duration;

use flame_profile::{Measure, Metric, Profile, Slice, View};

use super::level::Level;
use super::signal::Signals;
use super::subject::{Subject, Subjects};
use super::{memory, warm_up};
use crate::diff::Comparison;

/// The survey looks at waits so many times a window, at intervals within these bounds.
const SIGHTINGS_A_WINDOW: u32 = 4;
const SIGHTING: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

/// A profile that sums slices of time. Times are in nanoseconds since 1970.
pub struct Stretch {
    pub(super) measure: Measure,
    pub(super) profile: Profile,
    /// Each with its span, the oldest first.
    pub(super) slices: Vec<(Range<i64>, Slice)>,
}

impl Stretch {
    /// Of an answer of the history, and its slices with their spans.
    pub fn new(measure: Measure, profile: Profile, mut slices: Vec<(Range<i64>, Slice)>) -> Self {
        // The waits of one look have one cause, and sizes are not sampled at all.
        for (_, slice) in &mut slices {
            slice.period = match measure {
                Measure::Cpu => slice.period,
                Measure::Waits => {
                    (slice.sampled / SIGHTINGS_A_WINDOW).clamp(SIGHTING[0], SIGHTING[1])
                }
                Measure::Memory => Duration::from_micros(1),
            };
        }
        Self {
            measure,
            profile,
            slices,
        }
    }

    pub(super) fn of_subject(self, subject: &Subject) -> Self {
        let subjects = Subjects::of(&self.profile);
        let wanted = subjects.all.get_index_of(subject);
        let is_kept = |row: usize| wanted.is_some() && subjects.of_rows[row] == wanted;
        if (0..subjects.of_rows.len()).all(is_kept) {
            return self;
        }
        let (spans, slices): (Vec<_>, Vec<_>) = self.slices.into_iter().unzip();
        let (profile, slices) = self.profile.only_rows(is_kept, &slices);
        Self::new(
            self.measure,
            profile,
            spans.into_iter().zip(slices).collect(),
        )
    }

    /// For each row, whether it is never to blame: a JIT's compiler, a thread with nothing to do or
    /// that waits for others to compute, or memory that the kernel can take back.
    pub(super) fn unwatched_rows(&self) -> Vec<bool> {
        let profile = &self.profile;
        match self.measure {
            Measure::Cpu => warm_up::compiler_rows(profile),
            Measure::Waits => {
                let reasons = profile.rows().map(|it| profile.wait_reason(it.stack));
                reasons
                    .map(|it| it.is_idle() || it.is_for_a_turn())
                    .collect()
            }
            Measure::Memory => memory::other_rows(profile),
        }
    }

    pub(super) fn signals(&self) -> Signals<'_> {
        Signals::of(&self.profile, self.measure)
    }

    /// Takes some rows out of the slices that `is_during`.
    pub(super) fn leave_out(&mut self, rows: &[bool], is_during: impl Fn(&Range<i64>) -> bool) {
        for (_, slice) in self.slices.iter_mut().filter(|it| is_during(&it.0)) {
            slice.rows.retain(|it| !rows[it.0 as usize]);
        }
    }

    /// A single window, with the columns of [`Profile::cpu`] that the store has for each measure.
    pub fn of_window(measure: Measure, profile: Profile, span: Range<i64>) -> Self {
        let time = profile.metric_index(Metric::TIME).unwrap_or(0);
        let rows = (0..).zip(profile.rows().map(|row| (row.values[time] / 1e9) as f32));
        let slice = Slice {
            sampled: profile.duration.unwrap_or_default(),
            period: Duration::from_nanos((profile.total(time) / profile.total(0).max(1.0)) as u64),
            rows: rows.collect(),
            ..Slice::default()
        };
        Self::new(measure, profile, vec![(span, slice)])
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

    /// One range of a stretch against another. Only for CPU time may they be less than the whole.
    pub(super) fn compare(sides: [(&Self, &Range<i64>); 2]) -> Option<Comparison> {
        let [before, after] = sides.map(|(stretch, range)| {
            let slices = stretch.slices[stretch.places(range)].iter();
            let slices = Vec::from_iter(slices.map(|it| it.1.clone()));
            (stretch.profile.in_slices(&slices), slices)
        });
        let slices = [before.1, after.1];
        slices.iter().all(|it| !it.is_empty()).then_some(())?;
        Comparison::with_slices(&before.0, &after.0, slices, &View::default()).ok()
    }
}
