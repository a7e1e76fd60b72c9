//! The pauses between tries at a destination that is down.

use std::time::Duration;

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(60);
/// A server that asks for a longer wait is asked again after this one.
const LONGEST_ASKED: Duration = Duration::from_mins(10);

/// Holds the longest pause after the next failure.
pub struct Backoff(Duration);

impl Backoff {
    pub fn new() -> Self {
        Self(FIRST)
    }

    /// After a failure at which the server has `asked` for a wait, or for none.
    pub fn pause(&mut self, asked: Duration) -> Duration {
        // A fleet that lost its server at one moment must not return at one moment.
        let pause = self.0.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.0 = LONGEST.min(self.0 * 2);
        pause.max(asked.min(LONGEST_ASKED))
    }
}
