//! Two timers that take turns, so that neither keeps step with the work for long.
//!
//! A timer that a thread has inherited cannot be given another period, and giving one to a thread's
//! or a cgroup's clock would drop an unknown part. One that is disabled keeps what had run, and goes
//! on from there at another point of the work.

use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use flame_ebpf::Pace;

use super::ticker::{Ticker, random_period, shortest_clock_period};
use crate::kernel::monotonic_nanoseconds;

/// A thread's timer first ticks after a whole period on its CPU. So at low rates it is made up to so
/// many times faster, as far as a period of a millisecond.
const MAX_SPEED_UP: u64 = 4;
const BRIEF_NANOSECONDS: u64 = 1_000_000;
/// Those further ticks must not fill a ring in less time.
const RING_NANOSECONDS: u64 = 64_000_000;
const TICKS_PER_TURN: std::ops::Range<u64> = 8..40;
/// A change of turns visits every thread, so changes get one part in so many of the time.
const SHARE: u32 = 50;
/// The reader may have been preempted meanwhile.
const LONGEST_REST: Duration = Duration::from_millis(250);

pub(crate) struct Turns {
    ticker: Ticker,
    pace: Pace,
    /// One for each timer. There is just one where each event is a sample, or the kernel adjusts it.
    periods: Vec<Option<u64>>,
    current: usize,
    /// Monotonic nanoseconds.
    since: u64,
    ticks_left: u64,
    earliest_change: Instant,
    earliest_mending: Instant,
}

impl Turns {
    pub fn new(ticker: Ticker, follows_threads: bool, ticks_per_ring: usize) -> Self {
        let longest = ticker.period.map(|period| match ticker.trigger {
            None if follows_threads => (period / MAX_SPEED_UP)
                .max(BRIEF_NANOSECONDS)
                .max(RING_NANOSECONDS / ticks_per_ring as u64)
                .max(2 * shortest_clock_period())
                .min(period),
            _ => period,
        });
        let draw = || longest.map(random_period);
        let timers = if ticker.period > Some(1) { 2 } else { 1 };
        Self {
            ticker,
            pace: Pace::zeroed(),
            periods: std::iter::repeat_with(draw).take(timers).collect(),
            current: 0,
            since: 0,
            ticks_left: fastrand::u64(TICKS_PER_TURN),
            earliest_change: Instant::now(),
            earliest_mending: Instant::now(),
        }
    }

    pub fn periods(&self) -> &[Option<u64>] {
        &self.periods
    }

    pub fn current(&self) -> usize {
        self.current
    }

    /// The samples that one tick of this timer stands for.
    pub fn samples_per_tick(&self, timer: usize) -> f64 {
        self.ticker.share_of(self.periods[timer]) as f64 / Pace::SAMPLE as f64
    }

    /// The samples that so many nanoseconds or events stand for; 0 where the kernel adjusts that.
    pub fn samples_in(&self, amount: u64) -> f64 {
        (self.ticker.period).map_or(0.0, |period| amount as f64 / period as f64)
    }

    /// Whether a tick becomes a sample. Around a change both timers run, and only one counts.
    pub fn chooses(&mut self, timer: usize, time: u64) -> bool {
        self.ticks_left = self.ticks_left.saturating_sub(1);
        let has_turn = (timer == self.current) == (time >= self.since);
        self.pace.tick = self.ticker.share_of(self.periods[timer]);
        has_turn && self.pace.chooses(fastrand::u32(..))
    }

    /// Changes turns if it is time. Every tick from before the last change must have been read.
    pub fn tend(&mut self, mut enable: impl FnMut(usize, bool)) {
        if self.periods.len() == 1 {
            return;
        }
        if self.ticks_left == 0 {
            within_share(&mut self.earliest_change, || {
                let last = self.current;
                self.current = 1 - last;
                enable(self.current, true);
                self.since = monotonic_nanoseconds();
                enable(last, false);
                self.ticks_left = fastrand::u64(TICKS_PER_TURN);
            });
        }
        // A thread that is made during a change can miss it, and have neither timer. The record of its
        // start wakes the reader, which comes here.
        within_share(&mut self.earliest_mending, || enable(self.current, true));
    }
}

fn within_share(earliest: &mut Instant, work: impl FnOnce()) {
    let began = Instant::now();
    if began >= *earliest {
        work();
        *earliest = began + (began.elapsed() * SHARE).min(LONGEST_REST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tick_has_its_own_chance_and_the_total_stays_within_a_sample() {
        const TRIALS: u32 = 20_000;
        let mut random = fastrand::Rng::with_seed(1);
        for share in [0.1, 0.5, 0.72, 0.99, 1.0] {
            let mut chosen = [0_u32; 30];
            for _ in 0..TRIALS {
                let mut pace = Pace::zeroed();
                pace.tick = (share * Pace::SAMPLE as f64) as i64;
                for count in &mut chosen {
                    *count += u32::from(pace.chooses(random.u32(..)));
                    assert!(pace.owed.abs() < Pace::SAMPLE);
                }
            }
            let chances = chosen.map(|count| f64::from(count) / f64::from(TRIALS));
            let is_right = |chance: &f64| (chance - share).abs() < 0.015;
            assert!(chances.iter().all(is_right), "{share}: {chances:?}");
        }
    }
}
