//! Keeping the set of sampled processes up to date in the kernel, so that no child is missed.

use flame_ebpf::member;

use crate::maps::member_state;
use crate::task::TaskRef;

/// Writes the state of every new process, which also forgets the last owner of its pid.
#[inline(always)]
pub fn on_fork(parent: u64, child: u64) -> Option<()> {
    let child = TaskRef(child);
    if child.leader() != child {
        return None;
    }
    let child_state = member_state(child.visible_id()?)?;
    *child_state = member::OUTSIDE;
    *child_state = *member_state(TaskRef(parent).leader().visible_id()?)?;
    Some(())
}

#[inline(always)]
pub fn on_exec(task: u64) -> Option<()> {
    let state = member_state(TaskRef(task).visible_id()?)?;
    if *state == member::LAUNCHED {
        *state = member::SAMPLED;
    }
    Some(())
}
