//! Version 2 cgroups, which know the CPU time of processes that have ended too.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};

/// Removed when dropped.
#[derive(Debug)]
pub(super) struct Cgroup(pub PathBuf);

impl Cgroup {
    pub fn create(name: &str) -> Result<Self> {
        let mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
        let is_version_2 = |mount: &&Path| mount.join("cgroup.controllers").exists();
        let mount = mounts.into_iter().find(is_version_2);
        let folder = mount
            .context("no version 2 cgroups are mounted")?
            .join(name);
        fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self(folder))
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(self.0.join("cpu.stat"))?;
        let usage = stat.lines().find_map(|it| it.strip_prefix("usage_usec "));
        Ok(usage.context("cpu.stat has no usage")?.parse::<f64>()? / 1e6)
    }

    pub fn processes(&self) -> Result<Vec<i32>> {
        let pids = fs::read_to_string(self.0.join("cgroup.procs"))?;
        Ok(pids.lines().map(str::parse).collect::<Result<_, _>>()?)
    }

    pub fn freeze(&self, is_frozen: bool) -> Result<()> {
        let state = u8::from(is_frozen).to_string();
        Ok(fs::write(self.0.join("cgroup.freeze"), state)?)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Its processes may still be dying.
        for _ in 0..300 {
            if fs::remove_dir(&self.0).is_ok() {
                return;
            }
            sleep(Duration::from_millis(100));
        }
    }
}
