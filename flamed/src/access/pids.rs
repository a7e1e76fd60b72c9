//! Between the pids of a client's namespace and the daemon's.

use std::{
    fs::File,
    os::{
        fd::{AsRawFd, FromRawFd},
        unix::fs::MetadataExt,
    },
};

use procfs::process::{Process, all_processes};

/// A PID namespace at or below the daemon's.
#[derive(Clone, Copy, Debug)]
pub struct PidNamespace {
    /// How far below.
    depth: usize,
    inode: u64,
}

impl PidNamespace {
    /// `None` if the process has ended.
    pub fn of(pid: i32) -> Option<Self> {
        let process = Process::new(pid).ok()?;
        Some(Self {
            depth: process.status().ok()?.nspid?.len().checked_sub(1)?,
            inode: inode_above(&process, 0)?,
        })
    }

    pub fn is_nested(self) -> bool {
        self.depth > 0
    }

    /// Each running process that this namespace sees, as (the daemon's pid, its own).
    pub fn running(self) -> impl Iterator<Item = (u32, u32)> {
        let processes = all_processes().into_iter().flatten().flatten();
        processes.filter_map(move |process| {
            let pids = process.status().ok()?.nspid?;
            let inner = *pids.get(self.depth)?;
            // Sibling namespaces use the same numbers.
            let ancestor = inode_above(&process, pids.len() - 1 - self.depth)?;
            (ancestor == self.inode).then_some((process.pid as u32, inner as u32))
        })
    }

    pub fn daemons_pid_for(self, pid: u32) -> Option<u32> {
        if !self.is_nested() {
            return Some(pid);
        }
        let found = self.running().find(|&(_, inner)| inner == pid);
        found.map(|(outer, _)| outer)
    }
}

/// Identifies the namespace that is `levels` above the process's own.
fn inode_above(process: &Process, levels: usize) -> Option<u64> {
    let mut namespace = process.open_relative("ns/pid").ok()?;
    for _ in 0..levels {
        // SAFETY: the request takes no argument, and its result is a new descriptor.
        namespace = unsafe {
            let parent = libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_PARENT);
            (parent >= 0).then(|| File::from_raw_fd(parent))?
        };
    }
    Some(namespace.metadata().ok()?.ino())
}
