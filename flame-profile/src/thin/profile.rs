//! Thinning a whole profile.

use foldhash::HashMap;

use super::{Budget, Row, Table, Thinning, metrics};
use crate::Slice;
use crate::select::{Copier, Selection};
use crate::{FrameKind, LabelsId, Profile, StackId};

/// Thins a profile with the columns of [`metrics`], and lets go of the stacks that it drops.
///
/// The rows of `slices` follow their weight, so each slice keeps what is [exact](super::Exact).
/// Other sums are then right on average for the profile, but not for one slice of it.
pub fn profile<'a>(
    profile: &mut Profile,
    slices: impl IntoIterator<Item = &'a mut Slice>,
    budget: Budget,
    salt: u64,
) -> Thinning {
    assert_eq!(profile.metrics(), metrics());
    if profile.rows().len() <= budget.rows {
        return Thinning::default();
    }
    let numbers = (profile.stack_table()).map(|it| (it.0.index() as u32, it.1.index() as u32));
    let stacks: Vec<_> = [(0, 0)].into_iter().chain(numbers).collect();
    let source = &*profile;
    let labels = |set: u32| source.labels(LabelsId::new(set as usize));
    let table = Table {
        stacks: &stacks,
        is_kernel: Vec::from_iter(source.frame_table().map(|it| it.kind == FrameKind::Kernel)),
        labels: &|set| labels(set).collect(),
    };
    let mut rows = rows_of(profile);
    let outcome = super::rows(&mut rows, &table, budget, salt);

    let mut copier = Copier::new(profile, &Selection::default());
    let mut label_sets = HashMap::default();
    let positions = rows.iter().map(|row| {
        if row.is_dropped() {
            return None;
        }
        let intern = || copier.target.intern_labels(labels(row.labels));
        let labels = *label_sets.entry(row.labels).or_insert_with(intern);
        let stack = copier.copy(StackId::EMPTY, StackId::new(row.stack as usize));
        Some(copier.target.add_to_row(labels, stack, &row.values()) as u32)
    });
    let positions: Vec<_> = positions.collect();
    let moved = Vec::from_iter(outcome.heirs.iter().map(|&heir| positions[heir as usize]));
    for slice in slices {
        slice.move_rows(&moved);
        slice.sum_repeats();
    }
    *profile = copier.target;
    outcome.thinning
}

fn rows_of(profile: &Profile) -> Vec<Row> {
    let rows = profile.rows().map(|row| Row {
        labels: row.labels.index() as u32,
        stack: row.stack.index() as u32,
        samples: row.values[0],
        time: row.values[1],
        variance: row.values[2],
    });
    rows.collect()
}
