//! The perf event whose overflows take samples, for either backend.

use std::io;

use perf_event::events::{Hardware, Software};
use perf_event::{Builder, SampleSkid};

use super::{Scope, explain};
use crate::{Error, Event, Mode, Options, Trigger};

#[derive(Clone, Copy)]
pub(crate) struct Ticker {
    /// `None` for the CPU clock.
    pub trigger: Option<Trigger>,
    /// `None` where the kernel adjusts it.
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

    pub fn builder<'a>(&self) -> Builder<'a> {
        let mut builder = counter_of(self.trigger.map(|it| it.event));
        match self.period {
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
