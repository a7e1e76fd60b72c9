//! From text to a [`RangeSpec`].

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::{Moment, RangeSpec};

const TODAY: Moment = Moment::DaysAgo(0, Time::midnight());
const YESTERDAY: Moment = Moment::DaysAgo(1, Time::midnight());

impl RangeSpec {
    /// `None` if `text` is no time range, and so names a file.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        if let Some((start, end)) = text.split_once("..") {
            return Some(Self::Between(edge(start.trim())?, edge(end.trim())?));
        }
        match &*text {
            "now" => Some(Self::Until(Moment::NOW)),
            "today" => Some(Self::Between(TODAY, Moment::NOW)),
            "yesterday" => Some(Self::Between(YESTERDAY, TODAY)),
            _ => (duration(&text).map(Self::last)).or_else(|| moment(&text).map(Self::From)),
        }
    }
}

/// One end of a range, also as journalctl takes it: `1 hour ago`, `-1h`.
pub fn parse_moment(text: &str) -> Result<Moment, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let ago = text.strip_prefix('-').or(text.strip_suffix(" ago"));
    (ago.map_or_else(|| edge(&text), |it| duration(it).map(Moment::Ago)))
        .ok_or("expected a time, such as 10:00, yesterday, '2026-12-24 10:00' or '1 hour ago'")
}

pub fn parse_duration(text: &str) -> Result<SignedDuration, &'static str> {
    (duration(text).filter(SignedDuration::is_positive))
        .ok_or("expected a duration above zero, such as 30s, 5m, 2h or 7d")
}

fn duration(text: &str) -> Option<SignedDuration> {
    // The library would also take signs, ISO 8601 and `25:00:00`.
    if !text.starts_with(|first: char| first.is_ascii_digit()) || text.contains(':') {
        return None;
    }
    let span: Span = text.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours())
        .ok()
        .map(SignedDuration::abs)
}

/// One side of `..`.
fn edge(text: &str) -> Option<Moment> {
    match text {
        "now" => return Some(Moment::NOW),
        "today" => return Some(TODAY),
        "yesterday" => return Some(YESTERDAY),
        _ => {}
    }
    (moment(text).or_else(|| duration(text).map(Moment::Ago)))
        .or_else(|| date(text).map(|day| Moment::Local(day.into())))
}

fn moment(text: &str) -> Option<Moment> {
    if let Some(seconds) = text.strip_prefix('@') {
        let since_epoch = SignedDuration::try_from_secs_f64(seconds.parse().ok()?).ok()?;
        return Timestamp::from_duration(since_epoch)
            .ok()
            .map(Moment::Exact);
    }
    for (word, days) in [("today ", 0), ("yesterday ", 1)] {
        if let Some(time) = text.strip_prefix(word) {
            return Some(Moment::DaysAgo(days, clock(time.trim_start())?));
        }
    }
    if let Ok(exact) = text.parse() {
        return Some(Moment::Exact(exact));
    }
    let local = || {
        let (day, time) = text.split_once([' ', 't'])?;
        Some(Moment::Local(
            date(day)?.to_datetime(clock(time.trim_start())?),
        ))
    };
    clock(text).map(Moment::Clock).or_else(local)
}

fn date(text: &str) -> Option<Date> {
    Date::strptime("%Y-%m-%d", text).ok()
}

fn clock(text: &str) -> Option<Time> {
    let text = text.replace(" am", "am").replace(" pm", "pm");
    ["%H:%M", "%H:%M:%S%.f", "%I%p", "%I:%M%p", "%I:%M:%S%p"]
        .into_iter()
        .find_map(|format| Time::strptime(format, &text).ok())
}
