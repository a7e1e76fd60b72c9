//! Conversions and sums of the generated types.

use std::{ops::AddAssign, time::Duration};

use flame_profile::{
    FrameKind,
    thin::{Exact, Thinning},
};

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

impl From<Thinning> for v1::Thinning {
    fn from(Thinning { grain, exact }: Thinning) -> Self {
        Self {
            grain: Duration::from_nanos(grain.ceil() as u64).try_into().ok(),
            exact_totals: exact >= Exact::Totals,
            exact_self_weights: exact >= Exact::SelfWeights,
        }
    }
}

impl From<v1::Thinning> for Thinning {
    fn from(wire: v1::Thinning) -> Self {
        let grain = wire.grain.and_then(|it| Duration::try_from(it).ok());
        Self {
            grain: grain.unwrap_or_default().as_nanos() as f64,
            exact: match (wire.exact_totals, wire.exact_self_weights) {
                (false, _) => Exact::Nothing,
                (true, false) => Exact::Totals,
                (true, true) => Exact::SelfWeights,
            },
        }
    }
}

/// Adds each counter of `$other` to that of `$sum`. Either can be a [`v1::SampleStats`] or the
/// sampler's type with the same fields, which this crate must not depend on.
#[macro_export]
macro_rules! add_stats {
    ($sum:expr, $other:expr) => {
        $crate::add_stats!($sum, $other, samples whole_stacks frames named_frames lost_samples
            stacks_dropped deferred_walks lost_events)
    };
    ($sum:expr, $other:expr, $($counter:ident)+) => {{
        let other = $other;
        $($sum.$counter += other.$counter;)+
    }};
}

impl AddAssign for v1::SampleStats {
    fn add_assign(&mut self, other: Self) {
        add_stats!(self, other);
    }
}
