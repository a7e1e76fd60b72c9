//! Time ranges, as users type them and as they are shown.

mod parse;
mod resolve;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};

pub use parse::{parse_duration, parse_moment};
pub use resolve::DEFAULT_SPAN;

/// A range as it was typed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RangeSpec {
    /// For the span, from a moment.
    From(Moment),
    /// For the span, up to a moment.
    Until(Moment),
    Between(Moment, Moment),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// A time of day, on a day that is yet to be chosen.
    Clock(Time),
    DaysAgo(u8, Time),
    Local(DateTime),
    Exact(Timestamp),
    Ago(SignedDuration),
}

/// From `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl RangeSpec {
    pub fn last(length: SignedDuration) -> Self {
        Self::Between(Moment::Ago(length), Moment::NOW)
    }
}

impl Moment {
    pub const NOW: Self = Self::Ago(SignedDuration::ZERO);
}

impl Range {
    /// The range of the same length that ends where this one starts, and then this one.
    pub fn with_the_one_before(self) -> Result<[Self; 2], jiff::Error> {
        let before = Self {
            start: (self.start).saturating_sub(self.end.duration_since(self.start))?,
            end: self.start,
        };
        Ok([before, self])
    }

    pub fn as_json(&self) -> serde_json::Value {
        serde_json::json!({ "start": self.start.to_string(), "end": self.end.to_string() })
    }
}

/// The present moment and the local time zone, read once so that all ranges agree.
pub struct Clock {
    now: Timestamp,
    /// Finding it lists every zone on the disk, and most commands on files need none.
    zone: LazyLock<TimeZone>,
}

impl Clock {
    pub fn system() -> Self {
        Self {
            now: Timestamp::now(),
            zone: LazyLock::new(TimeZone::system),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn show_moment(&self, moment: Timestamp) -> String {
        self.local(moment).strftime("%F %T %Z").to_string()
    }

    /// Such as `10:41`, with its date unless that is today.
    pub fn show_briefly(&self, seconds_since_1970: i64) -> String {
        let moment = self.local(Timestamp::from_second(seconds_since_1970).unwrap_or_default());
        let is_today = moment.date() == self.local(self.now).date();
        (moment.strftime(if is_today { "%H:%M" } else { "%F %H:%M" })).to_string()
    }

    pub fn show_range(&self, range: Range) -> String {
        let (start, end) = (self.local(range.start), self.local(range.end));
        if start.date() == end.date() && start.offset() == end.offset() {
            format!("{} to {}", start.strftime("%F %T"), end.strftime("%T %Z"))
        } else {
            format!(
                "{} to {}",
                self.show_moment(range.start),
                self.show_moment(range.end)
            )
        }
    }

    /// As it can be typed, to mean the same at any time and in any zone.
    pub fn spell_range(&self, range: Range) -> String {
        let [start, end] = [range.start, range.end].map(|it| {
            self.local(it)
                .strftime("%FT%T%:z")
                .to_string()
                .replace("+00:00", "Z")
        });
        format!("{start}..{end}")
    }

    /// The zone's offset at the start of `range`, and after each change within it.
    pub fn offsets_in(&self, range: Range) -> Vec<Zoned> {
        let changes = self.zone.following(range.start).map(|it| it.timestamp());
        let moments = [range.start]
            .into_iter()
            .chain(changes.take_while(|it| *it <= range.end));
        moments.map(|it| self.local(it)).collect()
    }

    fn local(&self, moment: Timestamp) -> Zoned {
        moment.to_zoned(self.zone.clone())
    }
}

/// Such as `4m 30s`, or `250ms` under a second.
pub fn show_duration(duration: std::time::Duration) -> String {
    let rounded = match duration.as_secs_f64() {
        ..1.0 => SignedDuration::from_millis(duration.subsec_millis().into()),
        seconds => SignedDuration::from_secs(seconds.round() as i64),
    };
    match (
        rounded.as_hours() / 24,
        rounded - SignedDuration::from_hours(rounded.as_hours() / 24 * 24),
    ) {
        (0, _) => format!("{rounded:#}"),
        (days, SignedDuration::ZERO) => format!("{days}d"),
        (days, rest) => format!("{days}d {rest:#}"),
    }
}
