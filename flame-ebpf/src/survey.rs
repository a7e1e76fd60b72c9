//! The survey of waits and memory, which runs beside the sampling of CPU time.

use bytemuck::{Pod, Zeroable};

use crate::records::Task;

/// Memory is told apart in aligned regions of this size. It is that of a huge page, which takes
/// one fault for all of it.
pub const REGION_BYTES: u64 = 2 << 20;
/// The lanes after the CPUs' own. A process whose memory does not answer holds one.
pub const SURVEY_LANES: u32 = 3;
/// The length of `WAITS_SEEN` and of `CLAIMED`. What collides is only looked at again.
pub const SURVEY_SLOTS: u32 = 1 << 15;

/// The part of `CONTROL` for the survey.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SurveyControl {
    /// 1 if the next pass is to send footprints. User space sets it.
    pub wants_footprints: u64,
    /// Chooses the page of each region whose faults are sampled. User space keeps changing it.
    pub phase: u64,
    /// The kernel's number of the newest pass.
    pub session: u64,
    /// The scheduler's clock when the thread that makes the pass got its CPU.
    pub began: u64,
    /// The records that did not fit the ring: of waits, and of memory.
    pub lost: [u64; 2],
}

/// The resident memory of a process.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Footprint {
    /// [`FOOTPRINT_RECORD`](crate::FOOTPRINT_RECORD).
    pub kind: u32,
    /// `RESIDENT` or `KILLED`, of [`activity`](crate::activity).
    pub activity: u32,
    /// Monotonic nanoseconds.
    pub time: u64,
    /// The pages that belong to no file.
    pub private_pages: u64,
    /// Those of files and of shared memory.
    pub shared_pages: u64,
    /// The pid of its parent if it has run no other program since the fork; else 0.
    pub forked_from: u64,
    /// Its main thread.
    pub task: Task,
}

/// More byte offsets, as in [`KernelOffsets`](crate::KernelOffsets). All are 0 where none is needed.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
#[expect(missing_docs, reason = "each is named after its structure and field")]
pub struct SurveyOffsets {
    pub task_pid: u32,
    pub task_flags: u32,
    pub task_real_parent: u32,
    pub task_exec_start: u32,
    /// This and the next are 0 in a kernel without limits on CPU time.
    pub task_cfs_rq: u32,
    pub cfs_rq_throttle_count: u32,
    pub task_files: u32,
    pub files_fdt: u32,
    pub fdtable_max_fds: u32,
    pub fdtable_fd: u32,
    pub inode_mode: u32,
    pub file_private_data: u32,
    pub socket_sk: u32,
    pub sock_family: u32,
    pub sock_type: u32,
    pub sock_max_ack_backlog: u32,
    pub unix_sock_addr: u32,
    pub unix_sock_peer: u32,
    pub task_signal: u32,
    pub signal_live: u32,
    pub signal_group_exit_code: u32,
    pub signal_oom_mm: u32,
    pub mm_file_pages: u32,
    pub mm_anonymous_pages: u32,
    pub mm_shmem_pages: u32,
    /// 1 if the others are known.
    pub are_known: u32,
}
