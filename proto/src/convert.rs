//! Conversions and sums of the generated types.

use std::ops::AddAssign;

use flame_profile::FrameKind;

use crate::v1;

impl From<FrameKind> for v1::FrameKind {
    fn from(kind: FrameKind) -> Self {
        match kind {
            FrameKind::Native => Self::Native,
            FrameKind::Kernel => Self::Kernel,
            FrameKind::Jit => Self::Jit,
            FrameKind::Interpreted => Self::Interpreted,
            FrameKind::Marker => Self::Marker,
        }
    }
}

impl From<v1::FrameKind> for FrameKind {
    fn from(kind: v1::FrameKind) -> Self {
        match kind {
            v1::FrameKind::Unspecified | v1::FrameKind::Native => Self::Native,
            v1::FrameKind::Kernel => Self::Kernel,
            v1::FrameKind::Jit => Self::Jit,
            v1::FrameKind::Interpreted => Self::Interpreted,
            v1::FrameKind::Marker => Self::Marker,
        }
    }
}

impl AddAssign for v1::SampleStats {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.whole_stacks += other.whole_stacks;
        self.frames += other.frames;
        self.named_frames += other.named_frames;
        self.lost_samples += other.lost_samples;
        self.stacks_dropped += other.stacks_dropped;
        self.deferred_walks += other.deferred_walks;
        self.lost_events += other.lost_events;
    }
}
