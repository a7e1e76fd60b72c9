//! Reading a `task_struct`, and deciding whether to sample it.

use flame_ebpf::{KernelOffsets, Task, member};

use crate::maps::{member_state, setting};
use crate::sys::{self, Loop, read_field};

/// The kernel's `MAX_PID_NS_LEVEL`.
const MAX_NAMESPACE_LEVEL: u32 = 32;
const UPID_BYTES: u32 = 16;
const MAX_CGROUP_LEVEL: u32 = 32;
const DUMPABLE_BITS: u32 = 3;
const DUMPABLE_BY_OWNER: u32 = 1;

/// The address of a `task_struct`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TaskRef(pub u64);

impl TaskRef {
    #[inline(always)]
    pub fn leader(self) -> Self {
        Self(read_field(self.0, setting!(offsets.task_group_leader)))
    }

    /// The task's id in the sampler's PID namespace; `None` if it is not visible there.
    ///
    /// `bpf_get_ns_current_pid_tgid` would reject the tasks of nested namespaces.
    #[inline(always)]
    pub fn visible_id(self) -> Option<u32> {
        let pid: u64 = read_field(self.0, setting!(offsets.task_thread_pid));
        let mut search = FindId {
            upids: pid.wrapping_add(setting!(offsets.pid_numbers).into()),
            id: 0,
        };
        let own_level: u32 = read_field(pid, setting!(offsets.pid_level));
        search.run(own_level.min(MAX_NAMESPACE_LEVEL) + 1);
        // The idle task has id 0.
        Some(search.id as u32).filter(|id| *id != 0)
    }

    /// The address of the task's `mm_struct`, unless it has no program loaded: a kernel thread, a
    /// process that is exiting, or one in `execve` whose registers still belong to the old program.
    #[inline(always)]
    pub fn loaded_memory(self) -> Option<u64> {
        let memory: u64 = read_field(self.0, setting!(offsets.task_mm));
        (memory != 0 && read_field::<u64>(memory, setting!(offsets.mm_start_code)) != 0)
            .then_some(memory)
    }

    /// Where the thread's variables and its control block are.
    #[inline(always)]
    pub fn thread_pointer(self) -> u64 {
        read_field(self.0, setting!(offsets.task_thread_pointer))
    }

    /// The scheduler's state bits; 0 for a task that can run.
    #[inline(always)]
    pub fn state(self) -> u32 {
        read_field(self.0, setting!(offsets.task_state))
    }

    #[inline(always)]
    pub fn is_on_cpu(self) -> bool {
        read_field::<u8>(self.0, setting!(offsets.task_on_cpu)) != 0
    }

    /// In nanoseconds. It is up to date while the task leaves its CPU or is off it.
    #[inline(always)]
    pub fn cpu_time(self) -> u64 {
        read_field(self.0, setting!(offsets.task_cpu_time))
    }

    /// How often the task has left a CPU.
    #[inline(always)]
    pub fn switches(self) -> u64 {
        read_field::<u64>(self.0, setting!(offsets.task_nvcsw))
            .wrapping_add(read_field(self.0, setting!(offsets.task_nivcsw)))
    }

    /// The id of the task's process, if that is among the targets.
    #[inline(always)]
    pub fn pid_if_sampled(self) -> Option<u32> {
        let pid = self.leader().visible_id()?;
        if setting!(members_only) != 0 && *member_state(pid)? != member::SAMPLED {
            return None;
        }
        (setting!(cgroup_id) == 0 || is_within(self.cgroup(), setting!(cgroup_id))).then_some(pid)
    }

    #[inline(always)]
    pub fn describe(self, pid: u32, task: &mut Task) {
        let leader = self.leader();
        task.pid = pid;
        describe_user(self, task);
        task.cgroup_id = id_of(self.cgroup());
        task.start_time = read_field(leader.0, setting!(offsets.task_start_time));
        task.exec_count = read_field(leader.0, setting!(offsets.task_self_exec_id));
        let comm = u64::from(setting!(offsets.task_comm));
        sys::copy_from_kernel(&mut task.process_name, leader.0.wrapping_add(comm));
        sys::copy_from_kernel(&mut task.thread_name, self.0.wrapping_add(comm));
    }

    /// The address of its `cgroup`. The helpers for this know only the current task.
    #[inline(always)]
    fn cgroup(self) -> u64 {
        let set = read_field(self.0, setting!(offsets.task_cgroups));
        match setting!(offsets.css_set_version_1_state) {
            KernelOffsets::UNUSED => read_field(set, setting!(offsets.css_set_dfl_cgrp)),
            state => read_field(read_field(set, state), setting!(offsets.state_cgroup)),
        }
    }
}

/// A task has a `upid` for each namespace that sees it, from the outermost.
struct FindId {
    upids: u64,
    id: u64,
}

impl Loop for FindId {
    #[inline(always)]
    fn turn(&mut self, level: u32) -> Option<()> {
        let upid = self.upids.wrapping_add((level * UPID_BYTES).into());
        let namespace: u64 = read_field(upid, setting!(offsets.upid_ns));
        let inode: u32 = read_field(namespace, setting!(offsets.pid_namespace_inum));
        if inode != setting!(pid_namespace) {
            return Some(());
        }
        self.id = read_field::<u32>(upid, 0).into();
        None
    }
}

#[inline(always)]
fn describe_user(current: TaskRef, task: &mut Task) {
    let credentials = read_field(current.0, setting!(offsets.task_real_cred));
    task.uid = read_field(credentials, setting!(offsets.cred_uid));
    let effective: u32 = read_field(credentials, setting!(offsets.cred_euid));
    let saved: u32 = read_field(credentials, setting!(offsets.cred_suid));
    let holder = read_field(current.0, setting!(offsets.task_dumpable_holder));
    let dumpable = read_field::<u32>(holder, setting!(offsets.holder_dumpable)) & DUMPABLE_BITS;
    let differences = (task.uid ^ effective) | (task.uid ^ saved) | (dumpable ^ DUMPABLE_BY_OWNER);
    task.is_users_own = (differences == 0).into();
}

#[inline(always)]
fn id_of(cgroup: u64) -> u64 {
    let node = read_field(cgroup, setting!(offsets.cgroup_kn));
    read_field(node, setting!(offsets.kernfs_node_id))
}

#[inline(always)]
fn is_within(mut cgroup: u64, ancestor_id: u64) -> bool {
    for _ in 0..MAX_CGROUP_LEVEL {
        if id_of(cgroup) == ancestor_id {
            return true;
        }
        cgroup = read_field(cgroup, setting!(offsets.cgroup_parent));
        if cgroup == 0 {
            break;
        }
    }
    false
}
