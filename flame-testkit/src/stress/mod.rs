//! Heavy workloads and a daemon to put under them, for the stress tests and their benchmark.

mod case;
mod cgroup;
mod rig;

pub use case::Case;
pub use rig::{Footprint, Rig};
