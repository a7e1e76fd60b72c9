//! Making many rows few. Totals stay exact, and so does each function's self weight.

use flame_profile::LabelsId;

use super::{
    sum::{Rows, Weights, add_to},
    tables::Tables,
};

/// A thread with less than this part of all samples is summed with others of its process name.
const MINOR_PART: u64 = 256;

/// In each round, rows that are still rare keep only the callers this many times as heavy as a
/// row must be. The last round leaves none.
const ROUNDS: [u64; 4] = [1, 8, 64, u64::MAX];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Path {
    Whole(u32),
    /// The stack of the outer callers, and the innermost frame.
    Shortened {
        outer: u32,
        leaf: u32,
    },
}

/// Whether each label set has too few samples to keep its pid and thread.
pub fn minor_label_sets(tables: &Tables, rows: &Rows<(u32, u32)>) -> Vec<bool> {
    let mut samples = vec![0; tables.label_sets.len()];
    for (&(set, _), weights) in rows {
        samples[set as usize] += weights[0];
    }
    let least = samples.iter().sum::<u64>() / MINOR_PART;
    samples.into_iter().map(|count| count < least).collect()
}

/// Leaves whole the stacks with at least one part in `detail` of the samples.
pub fn rare_stacks(
    tables: &Tables,
    rows: &[(LabelsId, u32, Weights)],
    detail: usize,
) -> Rows<(LabelsId, Path)> {
    let mut paths = Rows::default();
    let mut samples_below = vec![0; tables.stacks.len()];
    for &(labels, stack, weights) in rows {
        add_to(
            paths.entry((labels, Path::Whole(stack))).or_default(),
            weights,
        );
        samples_below[stack as usize] += weights[0];
    }
    for (stack, &(callers, _)) in tables.stacks.iter().enumerate().skip(1).rev() {
        samples_below[callers as usize] += samples_below[stack];
    }
    let least = samples_below[0].div_ceil(detail as u64);
    for round in ROUNDS {
        let heavy_part_of = |mut stack: u32| {
            while stack != 0 && samples_below[stack as usize] < least.saturating_mul(round) {
                stack = tables.stacks[stack as usize].0;
            }
            stack
        };
        let mut fewer = Rows::default();
        for ((labels, mut path), weights) in paths {
            if weights[0] < least {
                path = shortened(tables, path, heavy_part_of);
            }
            add_to(fewer.entry((labels, path)).or_default(), weights);
        }
        paths = fewer;
    }
    paths
}

fn shortened(tables: &Tables, path: Path, heavy_part_of: impl Fn(u32) -> u32) -> Path {
    let (callers, leaf) = match path {
        Path::Whole(0) => return path,
        Path::Whole(stack) => tables.stacks[stack as usize],
        Path::Shortened { outer, leaf } => (outer, leaf),
    };
    match heavy_part_of(callers) {
        outer if outer == callers => path,
        outer => Path::Shortened { outer, leaf },
    }
}
