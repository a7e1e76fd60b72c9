//! Conversions of the generated types.

use std::time::Duration;

use flame_profile::{
    FrameKind, Measure,
    select::{Comparison, LabelMatcher},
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

/// Each match on the wire, with what it means here.
const MATCHES: [(v1::LabelMatch, Comparison, bool); 6] = [
    (v1::LabelMatch::Equal, Comparison::Equal, false),
    (v1::LabelMatch::Prefix, Comparison::Prefix, false),
    (v1::LabelMatch::Subtree, Comparison::Subtree, false),
    (v1::LabelMatch::NotEqual, Comparison::Equal, true),
    (v1::LabelMatch::NotPrefix, Comparison::Prefix, true),
    (v1::LabelMatch::NotSubtree, Comparison::Subtree, true),
];

impl From<LabelMatcher> for v1::LabelFilter {
    fn from(
        LabelMatcher {
            key,
            values,
            comparison,
            is_negated,
        }: LabelMatcher,
    ) -> Self {
        let found = MATCHES
            .iter()
            .find(|it| (it.1, it.2) == (comparison, is_negated));
        let r#match = found.map_or(0, |it| it.0.into());
        Self {
            key,
            values,
            r#match,
        }
    }
}

impl v1::LabelFilter {
    /// `None` for a match that a later release has added.
    pub fn matcher(&self) -> Option<LabelMatcher> {
        let &(_, comparison, is_negated) = MATCHES.iter().find(|it| it.0 as i32 == self.r#match)?;
        let (key, values) = (self.key.clone(), self.values.clone());
        Some(LabelMatcher {
            key,
            values,
            comparison,
            is_negated,
        })
    }
}

impl v1::QueryRequest {
    /// Which history it asks for.
    pub fn measure(&self) -> Measure {
        match (self.offcpu, self.memory) {
            (true, _) => Measure::Waits,
            (_, true) => Measure::Memory,
            _ => Measure::Cpu,
        }
    }
}
