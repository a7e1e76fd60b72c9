//! Whole-table access, for passes that keep a side table by id.

use super::{Frame, FrameId, Profile, StackId};

impl Profile {
    /// Every frame, in the order of their ids.
    pub(crate) fn frame_table(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter()
    }

    /// The callers and innermost frame of every stack but the empty one, in the order of their ids.
    pub(crate) fn stack_table(&self) -> impl Iterator<Item = (StackId, FrameId)> {
        self.stacks.iter().copied()
    }
}
