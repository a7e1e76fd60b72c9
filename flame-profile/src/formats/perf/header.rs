//! The line that starts a sample. Any of its fields may be missing, and the first can be any text:
//! `comm pid/tid [cpu] misc date time-of-day time: period event: details`.

use super::ADDRESS_WIDTH;
use super::words::{self, Word, are_digits, decimal};

const ID_WIDTH: usize = 5;
const MISC_WIDTH: usize = 6;
const PERIOD_WIDTH: usize = 10;
/// perf prints microseconds or nanoseconds.
const TIME_DECIMALS: std::ops::RangeInclusive<usize> = 6..=9;
const TIME_WIDTH: usize = 12;
const MISC_LETTERS: &[u8] = b"KUHGgMESp";

/// How sure it is that a line is a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// It could be any text.
    Bare,
    /// It has a number and then an event.
    Named,
    Timed,
}

/// Fields that are missing are empty.
pub(super) struct Header<'a> {
    pub certainty: Certainty,
    pub comm: &'a [u8],
    pub pid: &'a [u8],
    pub tid: &'a [u8],
    pub nanoseconds: Option<u64>,
    pub period: Option<u64>,
    pub clock: Option<Clock>,
    pub event: &'a [u8],
    /// A tracepoint's arguments, or the only frame of a sample without a call chain.
    pub details: &'a [u8],
}

/// Where ` time: period` lies in a header.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub start: usize,
    colon: usize,
    pub end: usize,
}

impl Clock {
    /// The time in nanoseconds and the period of another line, if it has them in the same place.
    pub fn read(self, line: &[u8]) -> Option<(u64, u64)> {
        let time = &line[self.start..self.colon];
        let time = if self.start == 0 {
            time
        } else {
            time.strip_prefix(b" ")?
        };
        let (nanoseconds, decimals) = parse_seconds(time.trim_ascii_start())?;
        let period = line[self.colon..self.end].strip_prefix(b": ")?;
        let period = decimal(period.trim_ascii_start())?;
        TIME_DECIMALS
            .contains(&decimals)
            .then_some((nanoseconds, period))
    }
}

impl<'a> Header<'a> {
    pub fn parse(line: &'a [u8]) -> Self {
        let mut header = Self {
            certainty: Certainty::Bare,
            comm: b"",
            pid: b"",
            tid: b"",
            nanoseconds: None,
            period: None,
            clock: None,
            event: b"",
            details: b"",
        };
        let (start, is_padded) = match split_at_time(line) {
            Some((start, time, rest)) => header.take_timed_fields(start, time, rest),
            None => (header.take_untimed_fields(line), true),
        };
        let shows_padding = header.clock.is_some()
            || line.ends_with(b" ")
            || words::first(header.details).0.is_address();
        header.take_task(start, is_padded && shows_padding);
        header
    }

    /// Returns what precedes the time, and whether its fields are as wide as perf's.
    fn take_timed_fields(
        &mut self,
        start: &'a [u8],
        time: Time,
        rest: &'a [u8],
    ) -> (&'a [u8], bool) {
        self.certainty = Certainty::Timed;
        self.nanoseconds = Some(time.nanoseconds);
        self.details = rest;
        let mut is_padded = time.width > TIME_WIDTH;
        let (word, after) = words::first(rest);
        if let Some(period) = decimal(word.text)
            && (word.width <= ADDRESS_WIDTH || event_in(words::first(after).0).is_some())
        {
            (self.period, self.details) = (Some(period), after);
            is_padded &= word.width > PERIOD_WIDTH;
            let colon = start.len() + time.width - usize::from(start.is_empty());
            self.clock = Some(Clock {
                start: start.len(),
                colon,
                end: colon + 1 + word.width,
            });
        }
        let (word, after) = words::first(self.details);
        if let Some(event) = event_in(word) {
            (self.event, self.details) = (event, after);
        }
        (start, is_padded)
    }

    /// Returns what precedes the period or the event.
    fn take_untimed_fields(&mut self, line: &'a [u8]) -> &'a [u8] {
        let before = |word: Word, rest: &[u8]| &line[..line.len() - rest.len() - word.width];
        let address = words::all(line)
            .find(|(word, rest)| word.is_address() && event_in(words::first(rest).0).is_none());
        let mut start = address.map_or(line, |(word, rest)| before(word, rest));
        let fields = start;
        for (word, rest) in words::all(fields) {
            let Some(event) = event_in(word) else {
                continue;
            };
            let end = fields.len() - rest.len();
            let (_, previous) = words::last(&fields[..end - word.width]);
            let follows_number = split_ids(previous.text).is_some() || is_cpu(previous.text);
            // A name such as `tmux: server` has a colon too.
            if follows_number || rest.trim_ascii().is_empty() || event.contains(&b':') {
                (self.event, self.details) = (event, &line[end..]);
                start = &fields[..end - word.width];
                if follows_number {
                    self.certainty = Certainty::Named;
                }
                break;
            }
        }
        if self.event.is_empty() {
            self.details = &line[start.len()..];
        }
        let (rest, word) = words::last(start);
        let separator = usize::from(!rest.is_empty());
        match decimal(word.text) {
            Some(period) if word.width >= PERIOD_WIDTH + separator => {
                self.period = Some(period);
                rest
            }
            _ => start,
        }
    }

    /// Reads `comm pid/tid [cpu] misc date time-of-day` from its end.
    fn take_task(&mut self, mut text: &'a [u8], is_padded: bool) {
        let (rest, word) = words::last(text);
        if is_time_of_day(word.text) {
            text = words::last(rest).0;
        }
        let (rest, word) = words::last(text);
        let (_, previous) = words::last(rest);
        if (1..MISC_WIDTH).contains(&word.text.len())
            && word.text.iter().all(|it| MISC_LETTERS.contains(it))
            && (is_cpu(previous.text) || split_ids(previous.text).is_some())
        {
            text = rest;
        }
        let (rest, word) = words::last(text);
        if is_cpu(word.text) {
            text = rest;
        }
        let (rest, word) = words::last(text);
        if let Some((pid, tid)) = split_ids(word.text) {
            // Where perf pads an id, a narrow number is the end of a name such as `worker 2`.
            let ends_name =
                is_padded && pid.is_empty() && !rest.is_empty() && word.width <= ID_WIDTH;
            if !ends_name {
                (self.pid, self.tid, text) = (pid, tid, rest);
            }
        }
        self.comm = text.trim_ascii();
    }
}

#[derive(Clone, Copy)]
struct Time {
    nanoseconds: u64,
    /// Without the colon, with the blanks before it.
    width: usize,
}

/// What precedes `seconds.fraction:`, that time, and what follows it.
fn split_at_time(line: &[u8]) -> Option<(&[u8], Time, &[u8])> {
    let mut coarse = None;
    for colon in memchr::memchr_iter(b':', line) {
        let rest = &line[colon + 1..];
        if !rest.first().is_none_or(u8::is_ascii_whitespace) {
            continue;
        }
        let (start, word) = words::last(&line[..colon]);
        let Some((nanoseconds, decimals)) = parse_seconds(word.text) else {
            continue;
        };
        let width = word.width + usize::from(start.is_empty());
        let split = (start, Time { nanoseconds, width }, rest);
        if TIME_DECIMALS.contains(&decimals) {
            return Some(split);
        }
        // Other programs that write this format may round, but `version 1.2:` is no header.
        if coarse.is_none()
            && event_in(words::first(rest).0).is_some() | are_digits(words::first(rest).0.text)
        {
            let (_, previous) = words::last(start);
            coarse = (is_cpu(previous.text) || split_ids(previous.text).is_some()).then_some(split);
        }
    }
    coarse
}

/// Nanoseconds, and the number of decimals that gave them.
fn parse_seconds(text: &[u8]) -> Option<(u64, usize)> {
    let point = text.iter().position(|&byte| byte == b'.')?;
    let (whole, fraction) = (&text[..point], &text[point + 1..]);
    let missing = TIME_DECIMALS.end().checked_sub(fraction.len())?;
    let nanoseconds = decimal(fraction)? * 10_u64.pow(missing as u32);
    let total = (decimal(whole)?.checked_mul(1_000_000_000)?).checked_add(nanoseconds)?;
    Some((total, fraction.len()))
}

fn event_in(word: Word<'_>) -> Option<&[u8]> {
    word.text.strip_suffix(b":").filter(|name| !name.is_empty())
}

/// `pid/tid`, or a lone id as the second. perf prints -1 for an id that it does not know.
fn split_ids(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let is_id = |text: &[u8]| are_digits(text) || text == b"-1";
    match text.iter().position(|&byte| byte == b'/') {
        None => is_id(text).then_some((b"", text)),
        Some(at) => {
            Some((&text[..at], &text[at + 1..])).filter(|(pid, tid)| is_id(pid) && is_id(tid))
        }
    }
}

fn is_cpu(text: &[u8]) -> bool {
    matches!(text, [b'[', number @ .., b']'] if number.len() >= 3 && (are_digits(number) || number == b"-01"))
}

fn is_time_of_day(text: &[u8]) -> bool {
    matches!(text, [_, _, b':', _, _, b':', seconds @ ..] if parse_seconds(seconds).is_some())
}
