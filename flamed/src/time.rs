//! Wall time, and where windows fall in it.

use std::time::{Duration, Instant, SystemTime};

/// Nanoseconds since 1970 by the wall clock, which can step either way.
pub type WallTime = i64;

/// In the unit of [`WallTime`].
pub const SECOND: i64 = 1_000_000_000;

/// How far the wall clock may be from where it is expected and still count as being there.
const TOLERANCE: u64 = 250_000_000;

/// How long a clock that has stepped must run before history is deleted on its word.
const PROBATION: Duration = Duration::from_secs(3600);

/// A duration in the unit of [`WallTime`]; 292 years at most.
pub fn nanos(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// From `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: WallTime,
    pub end: WallTime,
}

impl Span {
    pub const ALL: Self = Self {
        start: WallTime::MIN,
        end: WallTime::MAX,
    };

    pub fn midpoint(self) -> WallTime {
        self.start.midpoint(self.end)
    }

    pub fn holds_midpoint_of(self, other: Span) -> bool {
        (self.start..self.end).contains(&other.midpoint())
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The shortest span that holds both.
    pub fn hull(self, other: Span) -> Span {
        Span {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }

    /// The parts of this span that none of `covered` holds, in order.
    pub fn without(self, mut covered: Vec<Span>) -> Vec<Span> {
        covered.sort_unstable();
        covered.push(Span {
            start: self.end,
            end: self.end,
        });
        let mut gaps = Vec::new();
        let mut start = self.start;
        for span in covered {
            let end = span.start.min(self.end);
            if start < end {
                gaps.push(Span { start, end });
            }
            start = start.max(span.end);
        }
        gaps
    }
}

/// Both clocks, read together.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub wall: WallTime,
    monotonic: Instant,
}

impl Moment {
    pub fn now() -> Self {
        Self {
            wall: nanos(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
            monotonic: Instant::now(),
        }
    }
}

/// Cuts time into windows that end on multiples of their length.
#[derive(Debug)]
pub struct WindowClock {
    length: i64,
    opened: Moment,
    /// The end of the window before, so that the two meet exactly.
    start: WallTime,
    last_step: Option<Instant>,
}

impl WindowClock {
    pub fn new(length: Duration, now: Moment) -> Self {
        Self {
            length: nanos(length),
            opened: now,
            start: now.wall,
            last_step: None,
        }
    }

    /// Takes a start long after the stored history for a step, as the clock may be wrong. Shards
    /// that follow a jump count only once they have lasted out the probation themselves.
    pub fn after_history(mut self, shards: impl IntoIterator<Item = Span>) -> Self {
        let mut runs: Vec<Span> = Vec::new();
        for shard in shards {
            match runs.last_mut() {
                Some(run) if shard.start.abs_diff(run.end) <= nanos(PROBATION) as u64 => {
                    *run = run.hull(shard)
                }
                _ => runs.push(shard),
            }
        }
        let has_lasted = |run: &&Span| run.end - run.start >= nanos(PROBATION);
        let history = runs.iter().rfind(has_lasted).or(runs.first());
        if history.is_some_and(|history| self.start - history.end > nanos(PROBATION)) {
            self.last_step = Some(self.opened.monotonic);
        }
        self
    }

    /// How long until the open window is due to close.
    pub fn remaining(&self, now: Moment) -> Duration {
        let due = (self.open_span(now).start / self.length + 1) * self.length;
        Duration::from_nanos((due - now.wall).try_into().unwrap_or(0))
    }

    /// The open window so far. After a step or a suspend it keeps its length and ends now.
    pub fn open_span(&self, now: Moment) -> Span {
        let start = if self.has_stepped(now) {
            now.wall - self.elapsed(now)
        } else {
            self.start
        };
        Span {
            start,
            end: now.wall.max(start),
        }
    }

    /// Ends the open window and opens the next.
    pub fn close(&mut self, now: Moment) -> Span {
        let mut span = self.open_span(now);
        let boundary = (span.end + self.length / 2) / self.length * self.length;
        if boundary > span.start && boundary.abs_diff(span.end) < TOLERANCE {
            span.end = boundary;
        }
        if self.has_stepped(now) {
            self.last_step = Some(now.monotonic);
        }
        (self.opened, self.start) = (now, span.end);
        span
    }

    /// The wall time, unless the clock has stepped lately and may be wrong.
    pub fn trusted_time(&self, now: Moment) -> Option<WallTime> {
        let settled = |step| now.monotonic - step >= PROBATION;
        self.last_step.is_none_or(settled).then_some(now.wall)
    }

    fn elapsed(&self, now: Moment) -> i64 {
        nanos(now.monotonic - self.opened.monotonic)
    }

    fn has_stepped(&self, now: Moment) -> bool {
        (now.wall - self.opened.wall).abs_diff(self.elapsed(now)) > TOLERANCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    fn span(start_ms: i64, end_ms: i64) -> Span {
        Span {
            start: start_ms * MS,
            end: end_ms * MS,
        }
    }

    /// A clock of 10 s windows that started at 103 s, and moments by (wall, elapsed) milliseconds.
    fn clock() -> (WindowClock, impl Fn(i64, u64) -> Moment) {
        let origin = Instant::now();
        let at = move |wall, elapsed| Moment {
            wall: wall * MS,
            monotonic: origin + Duration::from_millis(elapsed),
        };
        (
            WindowClock::new(Duration::from_secs(10), at(103_000, 0)),
            at,
        )
    }

    #[test]
    fn windows_meet_on_multiples_of_their_length() {
        let (mut clock, at) = clock();
        assert_eq!(clock.remaining(at(104_000, 1000)), Duration::from_secs(6));
        assert_eq!(clock.close(at(110_020, 7020)), span(103_000, 110_000));
        assert_eq!(clock.close(at(119_999, 16_999)), span(110_000, 120_000));
        let remaining = clock.remaining(at(119_999, 16_999));
        assert_eq!(remaining, Duration::from_millis(10_001));
        assert_eq!(clock.close(at(123_000, 20_000)), span(120_000, 123_000));
    }

    #[test]
    fn a_window_keeps_its_length_when_the_clock_steps() {
        for wall in [52_000, 9_002_000] {
            let (mut clock, at) = clock();
            assert_eq!(clock.close(at(wall, 7000)), span(wall - 7000, wall));
            assert_eq!(clock.remaining(at(wall, 7000)), Duration::from_secs(8));
        }
    }

    #[test]
    fn a_stepped_clock_is_trusted_only_after_an_hour() {
        let (mut clock, at) = clock();
        assert_eq!(clock.trusted_time(at(104_000, 1000)), Some(104_000 * MS));
        clock.close(at(9_000_000, 7000));
        assert_eq!(clock.trusted_time(at(9_010_000, 17_000)), None);
        let later = at(12_600_000, 3_607_000);
        assert_eq!(clock.trusted_time(later), Some(later.wall));
    }

    #[test]
    fn a_clock_that_starts_far_ahead_of_the_history_is_not_trusted() {
        for (history_end, is_trusted) in [(100_000, true), (-4_000_000, false)] {
            let (clock, at) = clock();
            let clock = clock.after_history(Some(span(-5_000_000, history_end)));
            assert_eq!(clock.trusted_time(at(104_000, 1000)).is_some(), is_trusted);
        }
    }

    #[test]
    fn a_restart_does_not_end_the_probation() {
        for (jumped_at, is_trusted) in [(80_000, false), (-3_600_000, true)] {
            let (clock, at) = clock();
            let shards = [span(-90_000_000, -80_000_000), span(jumped_at, 100_000)];
            let clock = clock.after_history(shards);
            assert_eq!(clock.trusted_time(at(104_000, 1000)).is_some(), is_trusted);
        }
    }

    #[test]
    fn gaps_are_what_no_window_covers() {
        let covered = vec![span(40, 50), span(5, 20), span(15, 18), span(20, 30)];
        assert_eq!(span(10, 60).without(covered), [span(30, 40), span(50, 60)]);
        assert_eq!(span(10, 20).without(vec![span(30, 40)]), [span(10, 20)]);
        assert_eq!(span(20, 10).without(vec![]), []);
    }
}
