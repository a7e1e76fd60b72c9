//! The runtimes whose frames we cannot read.

use flame_ebpf::Task;
use foldhash::HashSet;
use indexmap::IndexMap;

use crate::sample::task_name;
use crate::track::procfs;

const MAX_PROCESSES: usize = 256;
const MAX_WARNINGS: usize = 1024;

/// A process that runs a program whose functions do not show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnreadRuntime {
    /// In the sampler's PID namespace.
    pub pid: u32,
    /// That of its main thread.
    pub name: String,
    /// The user whose own it is, if any.
    pub owner: Option<u32>,
    /// Why, and the remedy, as what follows its name in a sentence.
    pub reason: String,
    /// Then no later batch has it.
    pub has_ended: bool,
}

#[derive(Default)]
pub(crate) struct UnreadRuntimes {
    by_pid: IndexMap<u32, UnreadRuntime>,
    /// Each reason is logged once for each process name.
    warned: HashSet<(String, String)>,
}

impl UnreadRuntimes {
    /// The first reason for a process stays.
    pub fn note(&mut self, task: &Task, reason: &str) {
        let (pid, name) = (task.pid, task_name(&task.process_name));
        if self.by_pid.get(&pid).is_some_and(|it| it.name == name) {
            return;
        }
        if self.warned.len() < MAX_WARNINGS && self.warned.insert((name.to_string(), reason.into()))
        {
            tracing::warn!("{name:?} (pid {pid}) {}", flame_profile::printable(reason));
        }
        let process = UnreadRuntime {
            pid,
            name: name.into(),
            owner: (task.is_users_own != 0).then_some(task.uid),
            reason: reason.into(),
            has_ended: false,
        };
        self.by_pid.insert(pid, process);
        self.by_pid
            .drain(..self.by_pid.len().saturating_sub(MAX_PROCESSES));
    }

    pub fn report(&mut self) -> Vec<UnreadRuntime> {
        (self.by_pid.values_mut()).for_each(|it| it.has_ended = procfs::has_ended(it.pid));
        let all = self.by_pid.values().cloned().collect();
        self.by_pid.retain(|_, it| !it.has_ended);
        all
    }
}
