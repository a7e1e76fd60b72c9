//! Heavy workloads and a daemon to put under them, for the stress tests and their benchmark.

mod case;
mod cgroup;
mod cpu_clock;
mod rig;

pub use case::Case;
pub use cpu_clock::CpuClock;
pub use rig::{Footprint, Rig};
