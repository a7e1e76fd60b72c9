//! JIT frames whose names may still come: a JVM writes its map only when asked, or as it exits.

use std::sync::Arc;

use flame_profile::{Frame, FrameId, FrameKind, NameId, Profile, StackCopies, StackId, Step};
use flame_unwind::walk::CodeAddress;
use foldhash::HashMap;

use crate::Shortfall;
use crate::jit::JitProcess;

/// Past this many in one batch, further addresses stay unnamed.
const MAX_WAITING: usize = 200_000;

pub(super) struct Waiting {
    pub process: Arc<JitProcess>,
    pub address: CodeAddress,
    /// How many sampled frames count as named once it is.
    pub frames: u64,
}

/// Placeholder frames in a profile, each with the address that it stands for.
#[derive(Default)]
pub(super) struct LateNames {
    placeholders: HashMap<(Arc<JitProcess>, CodeAddress), FrameId>,
    waiting: HashMap<FrameId, Waiting>,
}

impl LateNames {
    pub fn placeholder(
        &mut self,
        profile: &mut Profile,
        process: &Arc<JitProcess>,
        address: CodeAddress,
    ) -> Option<FrameId> {
        let key = (Arc::clone(process), address);
        if let Some(known) = self.placeholders.get(&key) {
            return Some(*known);
        }
        let number = self.waiting.len();
        if number >= MAX_WAITING {
            Shortfall::JitNames.count_spent("the memory for generated code that awaits its names");
            return None;
        }
        let frame = Frame {
            line: number as u32,
            ..Frame::new(NameId::EMPTY, FrameKind::Jit)
        };
        let frame = profile.intern_frame(frame);
        self.placeholders.insert(key, frame);
        self.waiting.insert(
            frame,
            Waiting {
                process: Arc::clone(process),
                address,
                frames: 0,
            },
        );
        Some(frame)
    }

    /// Notes that `frame`, which may be a placeholder, was sampled.
    pub fn count(&mut self, frame: FrameId, frames: u64) {
        if let Some(waiting) = self.waiting.get_mut(&frame) {
            waiting.frames += frames;
        }
    }

    pub fn into_waiting(self) -> HashMap<FrameId, Waiting> {
        self.waiting
    }
}

/// A copy of `profile` with some frames swapped for others of its own. Stacks may merge.
pub(super) fn substitute(profile: &Profile, swaps: &HashMap<FrameId, FrameId>) -> Profile {
    let mut result = Profile::new(profile.metrics().into());
    let mut adopted: HashMap<FrameId, FrameId> = HashMap::default();
    let mut copies = StackCopies::new(profile.stack_count());
    if profile.keeps_order() {
        result.keep_order();
    }
    for Step { at, row } in profile.steps() {
        let stack = copies.copy(profile, row.stack, StackId::EMPTY, |callers, frame| {
            let frame = *swaps.get(&frame).unwrap_or(&frame);
            let adopt = || result.adopt_frame(profile, profile.frame(frame));
            let frame = *adopted.entry(frame).or_insert_with(adopt);
            result.push(callers, frame)
        });
        let labels = result.intern_labels(profile.labels(row.labels));
        result.add_at(at, labels, stack, row.values);
    }
    result
}
