//! The resident size of a process, and its death for lack of memory.

use flame_ebpf::{FOOTPRINT_RECORD, Footprint, activity};

use crate::maps::{control, is_on, setting};
use crate::notes;
use crate::sys::{self, read_field};
use crate::task::TaskRef;

const SIGKILL: u32 = 9;
const PF_FORKNOEXEC: u32 = 0x40;

/// Kernel threads have none.
#[inline(always)]
pub fn send(task: TaskRef, activity: u32) -> Option<()> {
    let memory = (task.loaded_memory()).or((activity == activity::KILLED).then_some(0))?;
    let pid = task.pid_if_sampled()?;
    let forked_from = forked_from(task.leader()).unwrap_or(0);
    let sent = notes::emit(|record: &mut Footprint| {
        (record.kind, record.activity) = (FOOTPRINT_RECORD, activity);
        record.time = sys::monotonic_nanoseconds();
        record.private_pages = pages(memory, setting!(survey.mm_anonymous_pages));
        record.shared_pages = pages(memory, setting!(survey.mm_file_pages))
            + pages(memory, setting!(survey.mm_shmem_pages));
        record.forked_from = forked_from.into();
        task.describe(pid, &mut record.task);
    });
    sent.or_else(lose)
}

#[inline(always)]
fn forked_from(leader: TaskRef) -> Option<u32> {
    (read_field::<u32>(leader.0, setting!(survey.task_flags)) & PF_FORKNOEXEC != 0).then_some(())?;
    let parent = TaskRef(read_field(leader.0, setting!(survey.task_real_parent)));
    parent.leader().visible_id()
}

/// The tracepoint that marks a victim names it differently from kernel to kernel, and also fires
/// for a process that was ending anyway.
#[inline(always)]
pub fn on_exit(task: TaskRef) -> Option<()> {
    let group = read_field(task.0, setting!(survey.task_signal));
    let is_victim = read_field::<u64>(group, setting!(survey.signal_oom_mm)) != 0
        && read_field::<u32>(group, setting!(survey.signal_group_exit_code)) == SIGKILL
        && read_field::<u32>(group, setting!(survey.signal_live)) == 0;
    (is_victim && is_on()).then_some(())?;
    send(task, activity::KILLED)
}

#[inline(always)]
pub fn pages_without_files(memory: u64) -> u64 {
    pages(memory, setting!(survey.mm_anonymous_pages))
        + pages(memory, setting!(survey.mm_shmem_pages))
}

/// Each CPU holds some of a count back, so it can be below zero.
#[inline(always)]
fn pages(memory: u64, offset: u32) -> u64 {
    read_field::<i64>(memory, offset).max(0) as u64
}

/// Counts one record about memory as lost, and returns `None`.
#[inline(always)]
pub fn lose() -> Option<()> {
    sys::add_atomically(&mut control()?.survey.lost[1], 1);
    None
}
