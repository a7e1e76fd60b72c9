//! The two perf events on each online CPU: the timer that runs the program, and the side band.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use aya::programs::ProgramFd;
use perf_event::events::Software;
use perf_event::{Builder, Counter, Sampler};

use super::{Cpus, side_band};
use crate::Error;
use crate::perf::{self, Scope};
use crate::track::Event;

pub(super) struct Timers {
    program: ProgramFd,
    period: Duration,
    by_cpu: BTreeMap<usize, CpuEvents>,
}

struct CpuEvents {
    timer: Counter,
    side_band: Sampler,
    /// The CPU's tick count, and when it was first seen to have that value.
    last_ticks: (u64, Instant),
}

impl Timers {
    /// Opens the side bands. The timers wait for [`Timers::start`].
    pub fn open(program: ProgramFd, period: Duration) -> Result<Self, Error> {
        warn_if_throttled(period);
        let mut timers = Self {
            program,
            period,
            by_cpu: BTreeMap::new(),
        };
        for cpu in online_cpus().map_err(Error::during("list the CPUs"))? {
            // With CAP_PERFMON, only a sysctl that refuses every perf event can be in the way.
            let events = timers
                .open_cpu(cpu)
                .map_err(|error| perf::explain(error, Scope::OwnProcesses))?;
            timers.by_cpu.insert(cpu, events);
        }
        Ok(timers)
    }

    pub fn start(&mut self) -> io::Result<()> {
        self.by_cpu
            .values_mut()
            .try_for_each(|events| events.timer.enable())
    }

    pub fn stop(&mut self) {
        for events in self.by_cpu.values_mut() {
            // Only a timer whose CPU is gone refuses, and it has stopped already.
            let _ = events.timer.disable();
        }
    }

    /// Opens events on the CPUs that have come online, and returns whether there were any.
    ///
    /// An event dies for good when its CPU goes offline, however briefly. Its ticks then stop.
    pub fn revive(&mut self, cpus: &Cpus) -> bool {
        let patience = (self.period * 4).max(Duration::from_millis(900));
        self.by_cpu.retain(|cpu, events| {
            if events.last_ticks.0 != cpus.ticks(*cpu) {
                events.last_ticks = (cpus.ticks(*cpu), Instant::now());
            }
            events.last_ticks.1.elapsed() < patience
        });
        let mut revived = false;
        for cpu in online_cpus().unwrap_or_default() {
            if !self.by_cpu.contains_key(&cpu)
                && let Ok(mut events) = self.open_cpu(cpu)
                && events.timer.enable().is_ok()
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
        // Idle CPUs run the program too. It counts the tick and samples nothing.
        let mut timer = Builder::new(Software::CPU_CLOCK)
            .any_pid()
            .one_cpu(cpu)
            .include_kernel()
            .sample_period(self.period.as_nanos() as u64)
            .build()?;
        timer.set_bpf(self.program.as_fd().as_raw_fd())?;
        Ok(CpuEvents {
            timer,
            side_band: side_band::open(cpu)?,
            last_ticks: (0, Instant::now()),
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
