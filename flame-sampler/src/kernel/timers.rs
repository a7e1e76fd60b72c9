//! The two perf events on each online CPU: the timer that runs the program, and the side band.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use aya::programs::ProgramFd;
use perf_event::{Counter, SampleFlag, Sampler};

use super::side_band;
use crate::Error;
use crate::perf::{self, Scope, Ticker};
use crate::track::Event;

pub(super) struct Timers {
    /// `None` in the modes that need the side bands alone.
    timer: Option<(ProgramFd, Ticker)>,
    is_unhurried: bool,
    possible_cpus: usize,
    by_cpu: BTreeMap<usize, CpuEvents>,
}

struct CpuEvents {
    timer: Option<Counter>,
    side_band: Sampler,
    age: side_band::Age,
}

impl Timers {
    /// Opens the side bands. The timers wait for [`Timers::start`].
    pub fn open(timer: Option<(ProgramFd, Ticker)>, is_unhurried: bool) -> Result<Self, Error> {
        let ticker = timer.as_ref().map(|(_, ticker)| *ticker);
        if let Some(clock) = ticker.filter(|it| it.trigger.is_none()) {
            warn_if_throttled(Duration::from_secs(1) / clock.hz);
        }
        let mut timers = Self {
            timer,
            is_unhurried,
            possible_cpus: aya::util::nr_cpus()
                .map_err(|(_, error)| Error::during("count the CPUs")(error))?,
            by_cpu: BTreeMap::new(),
        };
        for cpu in online_cpus().map_err(Error::during("list the CPUs"))? {
            // With CAP_PERFMON, only a sysctl that refuses every perf event can be in the way.
            let events = timers.open_cpu(cpu).map_err(|error| match ticker {
                Some(ticker) => ticker.explain(error, Scope::OwnProcesses),
                None => perf::explain(error, Scope::OwnProcesses),
            })?;
            timers.by_cpu.insert(cpu, events);
        }
        Ok(timers)
    }

    pub fn start(&mut self) -> io::Result<()> {
        (self.by_cpu.values_mut().flat_map(|it| &mut it.timer)).try_for_each(Counter::enable)
    }

    pub fn stop(&mut self) {
        for timer in self.by_cpu.values_mut().flat_map(|it| &mut it.timer) {
            // Only a timer whose CPU is gone refuses, and it has stopped already.
            let _ = timer.disable();
        }
    }

    /// Opens events on the CPUs that have come online, and returns whether there were any.
    pub fn revive(&mut self) -> bool {
        (self.by_cpu).retain(|_, events| events.age.has_grown(&mut events.side_band));
        if self.by_cpu.len() == self.possible_cpus {
            return false;
        }
        let mut revived = false;
        for cpu in online_cpus().unwrap_or_default() {
            if !self.by_cpu.contains_key(&cpu)
                && let Ok(mut events) = self.open_cpu(cpu)
                && events.timer.iter_mut().all(|it| it.enable().is_ok())
            {
                tracing::info!("CPU {cpu} came online");
                self.by_cpu.insert(cpu, events);
                revived = true;
            }
        }
        revived
    }

    pub fn read_events(&mut self, events: &mut Vec<Event>) {
        for cpu in self.by_cpu.values_mut() {
            side_band::read(&mut cpu.side_band, events);
        }
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.by_cpu.values().map(|events| {
            // SAFETY: the side band owns the descriptor, and lives as long as the borrow of `self`.
            unsafe { BorrowedFd::borrow_raw(events.side_band.as_raw_fd()) }
        })
    }

    fn open_cpu(&self, cpu: usize) -> io::Result<CpuEvents> {
        let open = |(program, ticker): &(ProgramFd, Ticker)| {
            let mut timer = ticker.builder();
            if ticker.is_precise() {
                // The kernel then insists on taking the call chain itself.
                timer.sample(SampleFlag::CALLCHAIN);
            }
            let mut timer = timer.any_pid().one_cpu(cpu).include_kernel().build()?;
            timer.set_bpf(program.as_fd().as_raw_fd()).map(|()| timer)
        };
        Ok(CpuEvents {
            timer: self.timer.as_ref().map(open).transpose()?,
            side_band: side_band::open(cpu, self.is_unhurried)?,
            age: side_band::Age::default(),
        })
    }
}

/// The kernel reports throttling only into a perf buffer, which these timers do not have.
fn warn_if_throttled(period: Duration) {
    let limit = std::fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate");
    if let Some(limit) = limit.ok().and_then(|it| it.trim().parse::<u32>().ok())
        && period * limit.saturating_add(1) <= Duration::from_secs(1)
    {
        tracing::warn!(
            "the kernel will skip samples uncounted, as kernel.perf_event_max_sample_rate is \
             {limit}; raise it, or sample at a lower rate"
        );
    }
}

pub(crate) fn online_cpus() -> io::Result<Vec<usize>> {
    let cpus = aya::util::online_cpus().map_err(|(_, error)| error)?;
    Ok(cpus.into_iter().map(|cpu| cpu as usize).collect())
}
