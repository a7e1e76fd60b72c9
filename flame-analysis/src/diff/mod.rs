//! Two profiles side by side: their verdicts, and how each function and call changed.

mod calls;
mod change;
mod gate;
mod place;
mod reality;
mod together;
mod turnover;

pub use calls::Mark;
pub use change::{Change, Standing};
use flame_profile::tree::CallTree;
use flame_profile::{Profile, Slice, View};
pub use gate::Excess;
pub use together::{OomKills, Resources};
use turnover::Processes;
pub use turnover::Turnover;

pub use crate::sides::CompareError;
use crate::sides::Sides;
use crate::verdict::{self, Judgement, Lookout, Verdict};
use crate::{Basis, stats};

/// The chance that like profiles get any verdict; half of those would be of growth.
const FALSE_ALARM_RATE: f64 = 0.01;

/// Two profiles on one scale.
#[derive(Debug)]
pub struct Comparison {
    sides: Sides,
    judgement: Judgement,
    processes: Processes,
}

impl Comparison {
    /// Compares rates where both profiles have a duration and CPU time, and else shares.
    /// `view.metric` is a column of `before`; that of `after` is found by its name.
    pub fn new(before: &Profile, after: &Profile, view: &View) -> Result<Self, CompareError> {
        Self::with_slices(before, after, Default::default(), view)
    }

    /// The same for profiles that are sums of slices of time, from which a comparison of rates
    /// learns how much each function varies by itself.
    pub fn with_slices(
        before: &Profile,
        after: &Profile,
        slices: [Vec<Slice>; 2],
        view: &View,
    ) -> Result<Self, CompareError> {
        Self::one_of(1, [before, after], slices, view)
    }

    /// A comparison that was chosen as the most striking of so many.
    pub(crate) fn one_of(
        count: u32,
        profiles: [&Profile; 2],
        slices: [Vec<Slice>; 2],
        view: &View,
    ) -> Result<Self, CompareError> {
        let sides = Sides::new(profiles, slices, view)?;
        Ok(Self {
            judgement: verdict::judge(&sides, FALSE_ALARM_RATE / f64::from(count)),
            processes: Processes::new(profiles),
            sides,
        })
    }

    /// What happened to each service that changed, the largest change first.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.judgement.verdicts
    }

    /// What the verdicts looked at, and what they could not settle.
    pub fn lookout(&self) -> &Lookout {
        &self.judgement.lookout
    }

    /// What the numbers measure.
    pub fn basis(&self) -> Basis {
        self.sides.basis
    }

    /// The calls of both sides.
    pub fn tree(&self) -> &CallTree {
        &self.sides.tree
    }

    /// The self weight of each node of [`Self::tree`], before and after.
    pub fn weights(&self) -> &[Vec<f64>; 2] {
        &self.sides.weights
    }

    /// The whole of each profile, before and after.
    pub fn totals(&self) -> [f64; 2] {
        match self.basis() {
            Basis::Rate(_) => {
                (self.weights().each_ref()).map(|it| it.iter().fold(0.0, |a, b| a + b))
            }
            Basis::Share => [1.0; 2],
        }
    }

    /// Whether both profiles count samples, without which noise cannot be told from change.
    pub fn has_sample_counts(&self) -> bool {
        self.sides.exposure.is_some()
    }

    /// Whether both sides have enough slices to show how functions vary by themselves.
    pub fn knows_variation(&self) -> bool {
        (self.sides.slices.iter()).all(|slices| slices.len() >= stats::FEWEST_SLICES)
    }
}
