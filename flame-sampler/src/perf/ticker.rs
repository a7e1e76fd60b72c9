//! The perf event whose overflows take samples, for either backend.
//!
//! A fixed period keeps step with any work that recurs in it, or in a part or a multiple of it. So a
//! timer gets a random period that is shorter than a sample's, and each tick becomes a sample with
//! the chance of the one over the other.

use std::io;

use flame_ebpf::Pace;
use perf_event::events::{Hardware, Software};
use perf_event::{Builder, SampleSkid};

use super::{Scope, explain};
use crate::{Error, Event, Mode, Options, Trigger};

#[derive(Clone, Copy)]
pub(crate) struct Ticker {
    /// `None` for the CPU clock.
    pub trigger: Option<Trigger>,
    /// The nanoseconds or events that a sample stands for; `None` where the kernel adjusts that.
    pub period: Option<u64>,
    pub hz: u32,
}

impl Ticker {
    pub fn of(options: &Options) -> Self {
        let (trigger, period) = match options.mode {
            Mode::Event(trigger) => (Some(trigger), trigger.period.map(u64::from)),
            _ => (None, Some(options.period().as_nanos() as u64)),
        };
        Self {
            trigger,
            period,
            hz: options.hz,
        }
    }

    pub fn is_precise(&self) -> bool {
        (self.trigger).is_some_and(|it| it.precise && it.event.is_hardware())
    }

    /// The part of a sample that so many nanoseconds or events are, in the unit of a [`Pace`].
    pub fn share_of(&self, amount: Option<u64>) -> i64 {
        let share = (amount.zip(self.period)).map_or(1.0, |(it, whole)| it as f64 / whole as f64);
        (share * Pace::SAMPLE as f64).round() as i64
    }

    /// `period` is the timer's own, and `None` if [`Ticker::period`] is.
    pub fn builder<'a>(&self, period: Option<u64>) -> Builder<'a> {
        let mut builder = counter_of(self.trigger.map(|it| it.event));
        match period {
            Some(period) => builder.sample_period(period),
            None => builder.sample_frequency(self.hz.into()),
        };
        if self.is_precise() {
            builder.precise_ip(SampleSkid::RequestZero);
        }
        builder
    }

    /// Turns the failure to open this event into advice.
    pub fn explain(&self, error: io::Error, scope: Scope) -> Error {
        use libc::{EINVAL, ENODEV, ENOENT, EOPNOTSUPP};
        let event = self.trigger.map(|it| it.event);
        match (event.filter(|it| it.is_hardware()), error.raw_os_error()) {
            (Some(event), Some(ENOENT | ENODEV | EOPNOTSUPP | EINVAL)) => {
                match self.is_precise() && counter_of(Some(event)).build().is_ok() {
                    true => Error::NotPrecise(event),
                    false => Error::NoCounter(event),
                }
            }
            _ => explain(error, scope),
        }
    }
}

/// A period from the upper half of those up to `longest`. In a narrower range, work with a period
/// inside it would meet a near match too often for its count to have the spread of chance.
pub(crate) fn random_period(longest: u64) -> u64 {
    let draw = || fastrand::u64(longest.div_ceil(2)..=longest);
    // A count of events would otherwise keep step with short loops.
    let has_no_small_factor =
        |period: &u64| [2, 3, 5, 7].iter().all(|it| !period.is_multiple_of(*it));
    let mut draws = std::iter::repeat_with(draw).take(64);
    draws.find(has_no_small_factor).unwrap_or_else(draw)
}

/// The kernel throttles a clock with a shorter period, in nanoseconds.
pub(crate) fn shortest_clock_period() -> u64 {
    let limit = std::fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate");
    let limit = limit.ok().and_then(|it| it.trim().parse().ok());
    limit.map_or(0, |hz: u64| 1_000_000_000 / hz.max(1))
}

fn counter_of<'a>(event: Option<Event>) -> Builder<'a> {
    match event {
        None => Builder::new(Software::CPU_CLOCK),
        Some(Event::Cycles) => Builder::new(Hardware::CPU_CYCLES),
        Some(Event::Instructions) => Builder::new(Hardware::INSTRUCTIONS),
        Some(Event::CacheMisses) => Builder::new(Hardware::CACHE_MISSES),
        Some(Event::BranchMisses) => Builder::new(Hardware::BRANCH_MISSES),
        Some(Event::PageFaults) => Builder::new(Software::PAGE_FAULTS),
        Some(Event::ContextSwitches) => Builder::new(Software::CONTEXT_SWITCHES),
    }
}
