//! The time for which a cgroup's tasks have really been on a CPU.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use perf_event::events::Software;
use perf_event::{Builder, Counter};

/// This is less than their CPU time, which the scheduler counts from the wake-up of a task that is to
/// run next, though the CPU is still idle or in another task for some microseconds.
#[derive(Debug)]
pub struct CpuClock(Vec<Counter>);

impl CpuClock {
    pub(super) fn start(cgroup: &Path) -> Result<Self> {
        let folder = File::open(cgroup)?;
        let open = |cpu| {
            let mut clock = Builder::new(Software::CPU_CLOCK);
            clock.observe_cgroup(&folder).one_cpu(cpu).enabled(true);
            clock.build().context("cannot open a cgroup's clock")
        };
        let usable = rustix::thread::sched_getaffinity(None)?;
        let cpus = (0..rustix::thread::CpuSet::MAX_CPU).filter(|cpu| usable.is_set(*cpu));
        Ok(Self(cpus.map(open).collect::<Result<_>>()?))
    }

    /// Since the start.
    pub fn seconds(&mut self) -> Result<f64> {
        let times = self.0.iter_mut().map(|it| Ok(it.read()? as f64 / 1e9));
        times.sum()
    }
}
