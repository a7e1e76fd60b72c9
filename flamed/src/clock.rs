//! Where windows fall in wall time.

use std::time::{Duration, Instant, SystemTime};

use flame_store::{Span, WallTime, nanos};

/// How far the wall clock may be from where it is expected and still count as being there.
const TOLERANCE: u64 = 250_000_000;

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
}

impl WindowClock {
    pub fn new(length: Duration, now: Moment) -> Self {
        Self {
            length: nanos(length),
            opened: now,
            start: now.wall,
        }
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
        (self.opened, self.start) = (now, span.end);
        span
    }

    /// How long the open window has really lasted, whatever the wall clock did.
    pub fn open_for(&self, now: Moment) -> Duration {
        now.monotonic - self.opened.monotonic
    }

    fn elapsed(&self, now: Moment) -> i64 {
        nanos(self.open_for(now))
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
            assert_eq!(clock.open_for(at(wall, 7000)), Duration::from_secs(7));
            assert_eq!(clock.close(at(wall, 7000)), span(wall - 7000, wall));
            assert_eq!(clock.remaining(at(wall, 7000)), Duration::from_secs(8));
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
