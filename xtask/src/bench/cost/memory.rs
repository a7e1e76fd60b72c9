//! All the memory that a flamed holds.

use std::fmt;

use anyhow::Result;

use super::meter::{self, Bpf, Mapped};

/// In megabytes. Each process counts with its own peak, as if they had come at once.
#[derive(Default)]
pub struct Memory {
    pub daemon: f64,
    pub helper: f64,
    /// BPF maps and programs, and perf's rings.
    pub kernel: f64,
}

impl Memory {
    /// The target while a program as large as rustc or Chromium runs.
    pub const MAX_BESIDE_LARGE_PROGRAM: f64 = 120.0;

    /// Since the last call, or else since the start.
    pub fn take_peak(pid: u32) -> Result<Self> {
        let mapped = Mapped::from_smaps(&meter::read(pid, "smaps")?);
        let mut helpers = 0.0;
        for helper in meter::helpers(pid) {
            helpers +=
                meter::take_peak_resident_bytes(helper)? - meter::shared_program_bytes(helper)?;
        }
        Ok(Self {
            daemon: (meter::take_peak_resident_bytes(pid)? - mapped.resident) / 1e6,
            helper: helpers / 1e6,
            kernel: (Bpf::of(pid)?.bytes + mapped.perf_rings) / 1e6,
        })
    }

    pub fn total(&self) -> f64 {
        self.daemon + self.helper + self.kernel
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            daemon,
            helper,
            kernel,
        } = self;
        let total = self.total();
        write!(
            formatter,
            "{total:.0} (daemon {daemon:.0}, helpers {helper:.0}, kernel {kernel:.0})"
        )
    }
}
