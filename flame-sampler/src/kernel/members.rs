//! The set of sampled processes, when only a process tree is sampled.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use flame_ebpf::member;

use super::shared::Shared;

/// One of the states in [`member`] for each pid. The kernel updates it at each fork.
pub(crate) struct Members(pub(super) Shared<u8>);

impl Members {
    pub fn get(&self, pid: u32) -> u8 {
        self.state(pid)
            .map_or(member::OUTSIDE, |state| state.load(SeqCst))
    }

    pub fn set(&self, pid: u32, value: u8) {
        if let Some(state) = self.state(pid) {
            state.store(value, SeqCst);
        }
    }

    fn state(&self, pid: u32) -> Option<&AtomicU8> {
        // SAFETY: the pointer is valid while `self` lives, and the kernel writes whole bytes.
        Some(unsafe { AtomicU8::from_ptr(self.0.pointer(pid as usize)?) })
    }
}
