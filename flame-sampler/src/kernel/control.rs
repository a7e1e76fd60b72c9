//! Turning the programs that sample on and off.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use flame_ebpf::Control;

use super::shared::Shared;

pub(super) struct Switch(pub Shared<Control>);

impl Switch {
    pub fn set(&self, is_on: bool) {
        if let Some(control) = self.0.pointer(0) {
            // SAFETY: the field is an aligned `u64`, which the kernel only reads.
            unsafe { AtomicU64::from_ptr(control.byte_add(offset_of!(Control, is_on)).cast()) }
                .store(is_on.into(), SeqCst);
        }
    }
}
