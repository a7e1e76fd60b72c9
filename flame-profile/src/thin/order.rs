//! Which rows may stand for each other, and which of those are neighbours.

use foldhash::HashMap;

use super::{Budget, Exact, Row, Table};
use crate::label;

/// A thread with this share of the time shares rows with no other, so its total stays exact.
const MAJOR_THREAD: f64 = 1.0 / 256.0;

/// A row that is below its threshold.
pub(super) struct Light {
    /// Its kin, its innermost frame, and its innermost frame outside the kernel.
    pub group: [u32; 3],
    place_in_tree: u32,
    pub row: u32,
}

impl Light {
    /// One number is compared far quicker than four.
    #[inline]
    fn key(&self) -> u128 {
        let [kin, leaf, user_leaf] = self.group;
        u128::from(kin) << 96
            | u128::from(leaf) << 64
            | u128::from(user_leaf) << 32
            | u128::from(self.place_in_tree)
    }
}

/// By label set: the number that those share whose rows may mix, and the most that a run may weigh.
pub(super) struct Kin(Vec<(u32, f64)>);

impl Kin {
    /// The thresholds add up to about `budget.rows` runs. They grow with the root of a process's time, so
    /// that a small service beside a large one keeps a useful precision.
    pub fn of(rows: &[Row], table: &Table<'_>, budget: Budget) -> Self {
        let sets = rows.iter().map(|row| row.labels as usize + 1).max();
        let mut times = vec![0.0; sets.unwrap_or(0)];
        for row in rows {
            times[row.labels as usize] += row.time;
        }
        let mut firsts: HashMap<Vec<_>, usize> = HashMap::default();
        let mut of_processes = vec![0.0; times.len()];
        let processes = times.iter().enumerate().map(|(set, &time)| {
            if time == 0.0 {
                return set;
            }
            let mut lasting = (table.labels)(set as u32);
            lasting.retain(|(key, _)| !label::TASKS.contains(key));
            let first = *firsts.entry(lasting).or_insert(set);
            of_processes[first] += time;
            first
        });
        let processes: Vec<usize> = processes.collect();
        let total: f64 = times.iter().sum();
        let scale =
            of_processes.iter().map(|time| time.sqrt()).sum::<f64>() / budget.rows.max(1) as f64;
        let kin = processes.into_iter().enumerate().map(|(set, process)| {
            let number = match budget.keeps_threads && times[set] >= total * MAJOR_THREAD {
                true => times.len() + set,
                false => process,
            };
            (number as u32, of_processes[process].sqrt() * scale)
        });
        Self(kin.collect())
    }

    pub fn threshold(&self, row: &Row) -> f64 {
        self.0[row.labels as usize].1
    }
}

/// The light rows, group after group and in the order of the tree, and what such groups keep exact.
pub(super) fn light_rows(
    rows: &[Row],
    table: &Table<'_>,
    kin: &Kin,
    budget: Budget,
) -> (Vec<Light>, Exact) {
    let places = places_in_tree(table.stacks);
    let light = (0..)
        .zip(rows)
        .filter(|(_, it)| it.time < kin.threshold(it));
    let light = light.map(|(row, it)| {
        let [leaf, user_leaf] = leaves(table, it.stack, budget.keeps_user_leaves);
        Light {
            group: [kin.0[it.labels as usize].0, leaf, user_leaf],
            place_in_tree: places[it.stack as usize],
            row,
        }
    });
    let mut light: Vec<Light> = light.collect();
    light.sort_unstable_by_key(|it| (it.key(), it.row));
    if light.chunk_by(|a, b| a.group == b.group).count() <= budget.functions {
        return (light, Exact::SelfWeights);
    }
    for it in &mut light {
        it.group[1..].fill(0);
    }
    light.sort_unstable_by_key(|it| (it.key(), it.row));
    (light, Exact::Totals)
}

/// A stack's innermost frame, and the one that a user sees who is shown nothing of the kernel.
fn leaves(table: &Table<'_>, stack: u32, skips_kernel: bool) -> [u32; 2] {
    let frames = || {
        std::iter::successors(Some(stack), |&stack| Some(table.stacks[stack as usize].0))
            .take_while(|&stack| stack != 0)
            .map(|stack| table.stacks[stack as usize].1)
    };
    let user_leaf = frames().find(|&frame| !(skips_kernel && table.is_kernel[frame as usize]));
    [frames().next(), user_leaf].map(|frame| frame.unwrap_or(u32::MAX))
}

/// Each stack's place in a depth-first walk. Neighbours there have the most callers in common.
fn places_in_tree(stacks: &[(u32, u32)]) -> Vec<u32> {
    let mut sizes = vec![1_u32; stacks.len()];
    for (stack, &(callers, _)) in stacks.iter().enumerate().skip(1).rev() {
        sizes[callers as usize] += sizes[stack];
    }
    // Callees fill their caller's stretch from its start, and what is left at the end is its own.
    let mut places = vec![0; stacks.len()];
    for (stack, &(callers, _)) in stacks.iter().enumerate().skip(1) {
        places[stack] = places[callers as usize];
        places[callers as usize] += sizes[stack];
    }
    places
}
