//! The samples of events after the first, one of which may turn out to be the one to keep.

use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::formats::perf_events::Group;
use crate::{LabelsId, Profile, StackId};

/// Ends in a serial number where the order is kept.
type Key = (Group, LabelsId, StackId, usize);

#[derive(Default)]
pub(super) struct Aside(IndexMap<Key, (Option<Duration>, [f64; 2]), RandomState>);

impl Aside {
    /// Like [`Profile::add_at`], to which the samples of group 0 go at once.
    #[inline]
    pub fn add(
        &mut self,
        profile: &mut Profile,
        (group, labels, stack): (Group, LabelsId, StackId),
        at: Option<Duration>,
        values: [f64; 2],
    ) {
        if group == 0 {
            profile.add_at(at, labels, stack, &values);
            return;
        }
        let serial = usize::from(profile.keeps_order()) * self.0.len();
        let entry = self.0.entry((group, labels, stack, serial));
        let (_, sums) = entry.or_insert((at, [0.0; 2]));
        *sums = [sums[0] + values[0], sums[1] + values[1]];
    }

    /// Leaves `profile` with the samples of one group.
    pub fn keep(self, kept: Group, profile: &mut Profile) {
        if kept != 0 {
            profile.clear_rows();
        }
        for ((group, labels, stack, _), (at, values)) in self.0 {
            if group == kept {
                profile.add_at(at, labels, stack, &values);
            }
        }
    }
}
