//! The kernel's side: the programs, their maps and the timers.

mod arena;
mod btf;
mod clocks;
mod control;
mod counts;
mod cpus;
mod feed;
mod functions;
mod load;
mod members;
mod probes;
mod process_map;
mod programs;
mod records;
mod segments;
mod shared;
pub(crate) mod side_band;
mod sleeper_scan;
mod support;
mod surveyor;
mod symbols;
mod throttling;
mod ticks;
mod timers;
mod unwinders;

pub(crate) use arena::{Arena, TableSlot};
pub(crate) use counts::Counts;
pub(crate) use cpus::Cpus;
pub(crate) use feed::Feed;
pub(crate) use load::{Loaded, TableMaps, load};
pub(crate) use members::Members;
pub(crate) use probes::{MAX_PROCESSES, ProbeCommand, Prober};
pub(crate) use process_map::{ProcessMap, ProgramMap};
pub(crate) use programs::Programs;
pub use support::ebpf_obstacles;
pub(crate) use support::{check_architecture, check_capabilities};
pub(crate) use symbols::KernelSymbols;
pub(crate) use timers::online_cpus;
pub(crate) use unwinders::{Progress, Unwinders};

/// The clock of samples and events.
pub(crate) fn monotonic_nanoseconds() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
