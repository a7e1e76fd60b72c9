//! The frames that end a stack with what its thread was doing.

use flame_ebpf::activity;
use flame_profile::{PREEMPTED, WaitEvidence, WaitReason, memory_marker};

pub(super) fn of(activity: u32) -> Option<&'static str> {
    match activity {
        activity::PREEMPTED | activity::THROTTLED => Some(PREEMPTED),
        activity::FAULTING => Some(memory_marker::TOUCHED),
        activity::RESIDENT => Some(memory_marker::ORIGIN_UNKNOWN),
        activity::SHARING => Some(memory_marker::SHARED),
        activity::KILLED => Some(memory_marker::KILLED),
        _ => None,
    }
}

/// From what the kernel program has found, and what the frames show.
pub(super) fn reason(activity: u32, evidence: Option<WaitEvidence>) -> WaitReason {
    match (activity, evidence) {
        (activity::THROTTLED, _) => WaitReason::CpuLimit,
        (activity::AWAITING_PEER, _) => WaitReason::Network,
        (_, Some(WaitEvidence::Of(reason))) => reason,
        (activity::UNINTERRUPTIBLE, _) => WaitReason::Kernel,
        (activity::CONTENDING, _) => WaitReason::Lock,
        _ => WaitReason::Work,
    }
}
