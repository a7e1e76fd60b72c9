//! Keeping the set of sampled processes up to date in the kernel, so that no child is missed.

use flame_ebpf::{BLOCK_BYTES, member};

use crate::maps::{MEMBERS, entry};
use crate::sys::bounded;
use crate::task::TaskRef;

#[inline(always)]
pub fn state(pid: u32) -> Option<&'static mut u8> {
    Some(&mut entry(&MEMBERS, pid / BLOCK_BYTES as u32)?[bounded::<BLOCK_BYTES>(pid)])
}

/// Writes the state of every new process, which also forgets the last owner of its pid.
#[inline(always)]
pub fn on_fork(parent: u64, child: u64) -> Option<()> {
    let child = TaskRef(child);
    if child.leader() != child {
        return None;
    }
    let child_state = state(child.visible_id()?)?;
    *child_state = member::OUTSIDE;
    *child_state = *state(TaskRef(parent).leader().visible_id()?)?;
    Some(())
}

#[inline(always)]
pub fn on_exec(task: u64) -> Option<()> {
    let state = state(TaskRef(task).visible_id()?)?;
    if *state == member::LAUNCHED {
        *state = member::SAMPLED;
    }
    Some(())
}
