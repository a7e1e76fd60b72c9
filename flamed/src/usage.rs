//! What the daemon itself costs.

use std::time::Duration;

use procfs::{ProcResult, process::Process};

/// The sum over this process and its children.
pub struct Usage {
    pub cpu_time: Duration,
    pub resident_bytes: u64,
}

impl Usage {
    pub fn measure() -> ProcResult<Self> {
        let own = Process::myself()?.stat()?;
        let everyone = procfs::process::all_processes()?;
        let everyone = everyone.filter_map(|process| process.ok()?.stat().ok());
        let (mut ticks, mut pages) = (0, 0);
        for stat in everyone.filter(|stat| stat.pid == own.pid || stat.ppid == own.pid) {
            ticks += stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs();
            pages += stat.rss;
        }
        Ok(Self {
            cpu_time: Duration::from_millis(ticks * 1000 / procfs::ticks_per_second()),
            resident_bytes: pages * procfs::page_size(),
        })
    }
}
