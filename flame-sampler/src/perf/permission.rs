//! What the kernel lets this process do with perf events, and what to say when it is too little.

use std::io;

use perf_event::events::Software;
use perf_event::{Builder, ReadFormat};

use crate::Error;

/// Whose CPU time is sampled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    OwnProcesses,
    /// The same, also while they are in the kernel.
    Kernel,
    /// Whatever runs on a CPU.
    Cpus,
}

#[derive(Clone, Copy)]
pub(crate) struct Features {
    /// Whether time in the kernel may be sampled.
    pub kernel: bool,
    /// Whether whatever runs on a CPU may be sampled.
    pub cpus: bool,
    /// Whether an event can be asked how many of its samples were lost, as from Linux 6.0 on.
    pub lost_counts: bool,
}

pub(super) fn probe(scope: Scope) -> Result<Features, Error> {
    let mut event = Builder::new(Software::CPU_CLOCK);
    if scope == Scope::Cpus {
        event.any_pid().one_cpu(rustix::thread::sched_getcpu());
    }
    event.build().map_err(|error| explain(error, scope))?;
    let cpu = rustix::thread::sched_getcpu();
    Ok(Features {
        cpus: event.clone().any_pid().one_cpu(cpu).build().is_ok(),
        kernel: event.clone().include_kernel().build().is_ok(),
        lost_counts: event.read_format(ReadFormat::LOST).build().is_ok(),
    })
}

/// Turns the failure to open a perf event into advice.
pub(crate) fn explain(error: io::Error, scope: Scope) -> Error {
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    let level = level.ok().and_then(|level| level.trim().parse().ok());
    let needed = match scope {
        Scope::OwnProcesses => 2,
        Scope::Kernel => 1,
        Scope::Cpus => 0,
    };
    match (error.raw_os_error(), level) {
        (Some(libc::EACCES), Some(level)) if level > needed => Error::Paranoid { level, needed },
        (Some(libc::EACCES | libc::EPERM), _) => Error::PerfDenied,
        (Some(libc::EMFILE), _) => Error::TooManyEvents,
        _ => Error::during("open a perf event")(error),
    }
}
