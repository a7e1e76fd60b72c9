//! From a [`RangeSpec`] to moments on the time line.

use anyhow::{Context, Result, bail};
use jiff::civil::Time;
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::{Clock, Moment, Range, RangeSpec};
use crate::usage::Usage;

pub const DEFAULT_SPAN: SignedDuration = SignedDuration::from_mins(5);
const INSTANT: SignedDuration = SignedDuration::from_nanos(1);

impl Clock {
    pub fn resolve(&self, spec: RangeSpec, span: Option<SignedDuration>) -> Result<Range> {
        self.range(
            spec,
            self.start(spec, self.now)?,
            span.unwrap_or(DEFAULT_SPAN),
        )
    }

    /// The two ranges of a comparison: a bare clock time in the first comes before the second, and
    /// the default span shrinks so that they do not overlap.
    pub fn resolve_pair(
        &self,
        specs: [RangeSpec; 2],
        span: Option<SignedDuration>,
    ) -> Result<[Range; 2]> {
        let second = self.start(specs[1], self.now)?;
        let first = self.start(specs[0], self.now.min(second.saturating_sub(INSTANT)?))?;
        let earlier = if first < second { specs[0] } else { specs[1] };
        let span = span.unwrap_or(match earlier {
            RangeSpec::From(_) if first != second => {
                let both_reach_between = specs.iter().any(|it| matches!(it, RangeSpec::Until(_)));
                let between = second.duration_since(first).abs();
                DEFAULT_SPAN.min(between / if both_reach_between { 2 } else { 1 })
            }
            _ => DEFAULT_SPAN,
        });
        Ok([
            self.range(specs[0], first, span)?,
            self.range(specs[1], second, span)?,
        ])
    }

    /// A bare clock time is its latest occurrence.
    pub fn resolve_moment(&self, moment: Moment) -> Result<Timestamp> {
        self.start(RangeSpec::From(moment), self.now)
    }

    /// The moment that a range is counted from. A bare clock time is its last occurrence up to `latest`.
    fn start(&self, spec: RangeSpec, latest: Timestamp) -> Result<Timestamp> {
        let (RangeSpec::From(moment) | RangeSpec::Until(moment) | RangeSpec::Between(moment, _)) =
            spec;
        self.place(moment, |time| {
            self.occurrences(time, latest)
                .filter(|&it| it <= latest)
                .max()
        })
    }

    fn range(&self, spec: RangeSpec, start: Timestamp, span: SignedDuration) -> Result<Range> {
        if start > self.now {
            bail!(
                "{} is in the future, as it is now {}; give an earlier time, such as 15m",
                self.show_moment(start),
                self.show_moment(self.now),
            );
        }
        let end = match spec {
            RangeSpec::From(_) => start.saturating_add(span)?,
            RangeSpec::Until(_) => {
                let (start, end) = (start.saturating_sub(span)?, start);
                return Ok(Range { start, end });
            }
            RangeSpec::Between(_, end) => self.place(end, |time| {
                self.occurrences(time, start)
                    .filter(|&it| it >= start)
                    .min()
            })?,
        };
        let range = Range { start, end };
        if end <= start {
            bail!(Usage(format!(
                "the range {} does not end after it starts; put the earlier time first, as in 2h..1h",
                self.show_range(range),
            )));
        }
        Ok(range)
    }

    fn place(
        &self,
        moment: Moment,
        choose: impl Fn(Time) -> Option<Timestamp>,
    ) -> Result<Timestamp> {
        let placed = match moment {
            Moment::Clock(time) => choose(time),
            Moment::DaysAgo(days, time) => {
                let day = self
                    .local(self.now)
                    .date()
                    .saturating_sub(i32::from(days).days());
                self.zone.to_timestamp(day.to_datetime(time)).ok()
            }
            Moment::Local(datetime) => self.zone.to_timestamp(datetime).ok(),
            Moment::Exact(timestamp) => Some(timestamp),
            Moment::Ago(duration) => self.now.checked_sub(duration).ok(),
        };
        placed.context(Usage(
            "that time is outside the calendar; give a nearer one".into(),
        ))
    }

    /// When clocks show `time` on the days around `near`. Daylight saving makes that twice on one
    /// day of the year, and never on another.
    fn occurrences(&self, time: Time, near: Timestamp) -> impl Iterator<Item = Timestamp> {
        let today = self.local(near).date();
        (-2..=2).flat_map(move |days: i32| {
            let wanted = today.saturating_add(days.days()).to_datetime(time);
            let ambiguous = self.zone.to_ambiguous_timestamp(wanted);
            let candidates = [ambiguous.earlier(), ambiguous.later()]
                .into_iter()
                .flatten();
            candidates.filter(move |&candidate| self.zone.to_datetime(candidate) == wanted)
        })
    }
}
