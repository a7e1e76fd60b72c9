//! What user space fixes before the programs load.

use bytemuck::{Pod, Zeroable};

use crate::survey::SurveyOffsets;

/// The read-only global `SETTINGS`. The verifier sees its values and drops the branches not taken.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Settings {
    /// Seeds the stack hash, so that no program can choose a collision.
    pub hash_seed: u64,
    /// Sample only this cgroup and those below it; 0 for any.
    pub cgroup_id: u64,
    /// The kernel's pages have two to the power of this many bytes.
    pub page_bits: u64,
    /// The bits of a return address that aarch64's pointer authentication leaves alone.
    pub address_mask: u64,
    /// The size of the `RECORDS` ring.
    pub ring_bytes: u64,
    /// A second divided by the budget of walks; 0 to walk every stack.
    pub walk_cost_nanoseconds: u64,
    /// The same for each of the survey's budgets.
    pub survey_cost_nanoseconds: u64,
    /// The nanoseconds or events that a sample stands for; 0 where the kernel adjusts the period.
    pub sample_worth: u64,
    /// The mean number of bytes from one sampled allocation to the next, below 2^32; 0 for all.
    pub sample_bytes: u64,
    /// 1 if the counter reports another instruction than the one that it interrupts.
    pub is_precise: u64,
    /// 1 to log that the ring is full. The code for that takes long to verify.
    pub logs_overflows: u64,
    /// 1 if user space is woken as seldom as can be.
    pub is_unhurried: u32,
    /// 1 if the budget applies to an event counter's samples, and not only to waits.
    pub budget_covers_ticks: u32,
    /// 1 to send a note for each sample instead of counting it.
    pub sends_notes: u32,
    /// The number of possible CPUs, which is also the first lane that is no CPU's.
    pub cpus: u32,
    /// The inode number of the PID namespace whose tasks are sampled, under its pids.
    pub pid_namespace: u32,
    /// 1 to sample only the processes that the `MEMBERS` map marks.
    pub members_only: u32,
    /// Slots in each count table; a power of two.
    pub count_slots: u32,
    /// 1 if the survey looks at waits.
    pub surveys_waits: u32,
    /// The sampler's process, whose waits it leaves out.
    pub own_pid: u32,
    /// For the survey, and for telling what a wait is for.
    pub survey: SurveyOffsets,
    /// Where the running kernel keeps the fields that the programs read.
    pub offsets: KernelOffsets,
}

/// Byte offsets of fields in kernel structures, from the running kernel's BTF.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[expect(missing_docs, reason = "each is named after its structure and field")]
pub struct KernelOffsets {
    pub task_group_leader: u32,
    pub task_thread_pid: u32,
    pub task_comm: u32,
    pub task_start_time: u32,
    pub task_self_exec_id: u32,
    pub task_mm: u32,
    pub task_thread_pointer: u32,
    pub task_real_cred: u32,
    /// `exec_state` in kernels that have it, else `mm`.
    pub task_dumpable_holder: u32,
    /// The field of that structure whose two low bits tell whether the process is dumpable.
    pub holder_dumpable: u32,
    pub task_state: u32,
    pub task_on_cpu: u32,
    pub task_cpu_time: u32,
    pub task_nvcsw: u32,
    pub task_nivcsw: u32,
    pub task_cgroups: u32,
    pub css_set_dfl_cgrp: u32,
    /// The item of `subsys` whose cgroup labels a task, on a host that has only version 1.
    pub css_set_version_1_state: u32,
    pub state_cgroup: u32,
    /// `self.parent`, which points to the start of the parent's `cgroup`.
    pub cgroup_parent: u32,
    pub cgroup_kn: u32,
    pub kernfs_node_id: u32,
    pub cred_uid: u32,
    pub cred_euid: u32,
    pub cred_suid: u32,
    pub mm_start_code: u32,
    pub mm_start_stack: u32,
    pub mm_exe_file: u32,
    pub file_inode: u32,
    pub inode_sb: u32,
    pub inode_ino: u32,
    pub inode_size: u32,
    pub inode_generation: u32,
    pub pid_level: u32,
    pub pid_numbers: u32,
    pub upid_ns: u32,
    pub pid_namespace_inum: u32,
}

impl KernelOffsets {
    /// Stands for a field that is not to be read.
    pub const UNUSED: u32 = u32::MAX;
}
