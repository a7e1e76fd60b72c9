//! What user space and the programs tell each other through `CONTROL`.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use flame_ebpf::Control;

use super::shared::Shared;

pub(super) struct Controls(pub Shared<Control>);

impl Controls {
    /// Turns the programs that sample on or off.
    pub fn switch(&self, is_on: bool) {
        (self.field(offset_of!(Control, is_on))).store(is_on.into(), SeqCst);
    }

    pub fn prepare_pass(&self, wants_footprints: bool, phase: u64) {
        let wanted = self.field(offset_of!(Control, survey.wants_footprints));
        wanted.store(wants_footprints.into(), SeqCst);
        (self.field(offset_of!(Control, survey.phase))).store(phase, SeqCst);
    }

    /// The survey's records of waits and of memory that were lost since the last call.
    pub fn take_survey_losses(&self) -> [u64; 2] {
        [0, 8].map(|at| (self.field(offset_of!(Control, survey.lost) + at)).swap(0, SeqCst))
    }

    fn field(&self, offset: usize) -> &AtomicU64 {
        let control = self.0.pointer(0).expect("the map has one entry");
        // SAFETY: every field is an aligned `u64`, which the kernel reads and writes whole.
        unsafe { AtomicU64::from_ptr(control.byte_add(offset).cast()) }
    }
}
