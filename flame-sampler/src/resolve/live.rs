//! Opening the memory of the processes that were sampled.

use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::sample::Sample;
use crate::track::{Deadline, procfs};

const MAX_OPEN: usize = 16;

/// An open `/proc/PID/mem` stays with the program that ran then, and holds none of its pages.
#[derive(Default)]
pub(super) struct LiveProcesses {
    /// By key, in order of opening.
    open: IndexMap<u64, Arc<File>>,
    keys: RandomState,
    pub deadline: Deadline,
}

impl LiveProcesses {
    /// Tells the sample's run of a program from all others.
    pub fn key_of(&self, Sample { task, .. }: &Sample) -> u64 {
        (self.keys).hash_one((task.pid, task.start_time, task.exec_count))
    }

    pub fn memory_of(&mut self, sample: &Sample) -> io::Result<Arc<File>> {
        let (key, task, time) = (self.key_of(sample), sample.task, sample.time);
        if let Some(open) = self.open.get(&key) {
            return Ok(Arc::clone(open));
        }
        let open = move || {
            let memory = File::open(format!("/proc/{}/mem", task.pid))?;
            // By now the pid may be another's, or have run a program with more rights.
            let is_same = procfs::start_time_of(task.pid).is_some_and(|it| it <= time)
                && (task.is_users_own == 0 || memory.metadata()?.uid() == task.uid);
            is_same
                .then_some(memory)
                .ok_or(io::ErrorKind::NotFound.into())
        };
        let memory: io::Result<File> = (self.deadline.run(task.pid.into(), open))
            .unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()));
        let memory = Arc::new(memory?);
        self.open.insert(key, Arc::clone(&memory));
        self.open.drain(..self.open.len().saturating_sub(MAX_OPEN));
        Ok(memory)
    }
}
