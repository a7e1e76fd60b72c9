//! The processes and stacks that only one side has.

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;

use super::Comparison;
use crate::sides::{Groups, is_marker_of_shortening};
use crate::stats::{Noise, Sum};
use flame_profile::INLINED_SUFFIX;
use flame_profile::tree::CallTree;
use flame_profile::{LabelsId, Profile, label};

/// A process or a stack that is significantly present on one side, and absent on the other.
#[derive(Clone, Debug, PartialEq)]
pub struct Turnover {
    /// A process name, or a stack from the root to the first frame that the other side lacks.
    pub path: Vec<String>,
    /// With all that it calls, in the comparison's basis. 0 if it is new.
    pub before: f64,
    /// 0 if it vanished.
    pub after: f64,
}

/// Process names, and for each row of each side the number of its own.
#[derive(Debug, Default)]
pub(super) struct Processes {
    names: IndexSet<String, RandomState>,
    of_rows: [Vec<Option<usize>>; 2],
}

impl Processes {
    pub fn new(profiles: [&Profile; 2]) -> Self {
        let mut names = IndexSet::default();
        let of_rows = profiles.map(|profile| {
            let mut numbers: HashMap<LabelsId, Option<usize>> = HashMap::default();
            let rows = profile.rows().map(|row| {
                *numbers.entry(row.labels).or_insert_with(|| {
                    let name = flame_profile::printable(profile.label(row.labels, label::COMM)?);
                    Some(names.insert_full(name.into_owned()).0)
                })
            });
            rows.collect::<Vec<_>>()
        });
        // Beside a file without process names, every process would look new.
        let is_unnamed = |rows: &Vec<Option<usize>>| rows.contains(&None);
        if of_rows.iter().any(is_unnamed) {
            return Self::default();
        }
        Self { names, of_rows }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}

impl Comparison {
    /// The process names that are new or vanished, the heaviest first. A new pid is not news.
    pub fn process_turnover(&self) -> Vec<Turnover> {
        let Processes { names, of_rows } = &self.processes;
        self.turnover(names.len(), names.len(), of_rows, Sum::Total, |process| {
            vec![names[process].clone()]
        })
    }

    /// The outermost stacks that are new or vanished, the heaviest first, without those that are
    /// a whole process. Where stacks were shortened, only those too heavy to have been hidden.
    pub fn stack_turnover(&self) -> Vec<Turnover> {
        let tree = self.tree();
        let (paths, path_of) = paths(tree);
        let mut is_on = vec![[false; 2]; paths.len()];
        for (side, own) in self.weights().iter().enumerate() {
            for (weight, &path) in tree.subtree_weights(own).into_iter().zip(&path_of) {
                is_on[path][side] |= weight != 0.0;
            }
        }
        let (mut outermost, mut group_of) = (Vec::new(), vec![None]);
        for (path, &(callers, name)) in paths.iter().enumerate().skip(1) {
            let starts_here = group_of[callers].is_none()
                && is_on[path][0] != is_on[path][1]
                && ![name, paths[callers].1]
                    .into_iter()
                    .any(is_marker_of_shortening);
            group_of.push(starts_here.then_some(outermost.len()).or(group_of[callers]));
            outermost.extend(starts_here.then_some(path));
        }
        let of_rows = (self.sides.leaves.each_ref())
            .map(|leaves| leaves.iter().map(|&node| group_of[path_of[node]]).collect());
        let mut found = self.turnover(outermost.len(), paths.len(), &of_rows, Sum::Call, |group| {
            let inward = std::iter::successors(Some(outermost[group]), |&path| Some(paths[path].0));
            let names = inward
                .take_while(|&path| path != 0)
                .map(|path| paths[path].1.into());
            names.collect::<Vec<_>>().into_iter().rev().collect()
        });
        found.retain(|it| !matches!(&*it.path, [root] if self.processes.has(root)));
        found
    }

    fn turnover(
        &self,
        groups: usize,
        tests: usize,
        of_rows: &[Vec<Option<usize>>; 2],
        sum: Sum,
        path: impl Fn(usize) -> Vec<String>,
    ) -> Vec<Turnover> {
        let Some(noise) = self.sides.noise(tests) else {
            return Vec::new();
        };
        let is_exceeded = |noise: Noise, weights: [f64; 2]| match sum {
            Sum::Call => self.sides.is_exceeded_despite_shortening(noise, weights),
            _ => noise.is_exceeded(weights[0], weights[1]),
        };
        let mut weights = vec![[0.0; 2]; groups];
        for (side, rows) in of_rows.iter().enumerate() {
            for (group, weight) in rows.iter().zip(&self.sides.row_weights[side]) {
                if let Some(group) = *group {
                    weights[group][side] += weight;
                }
            }
        }
        let is_candidate = |&group: &usize| {
            let [before, after] = weights[group];
            (before == 0.0 || after == 0.0) && is_exceeded(noise, [before, after])
        };
        let candidates: IndexSet<usize, RandomState> = (0..groups).filter(is_candidate).collect();
        let sides = [0, 1].map(|side| {
            let groups: Vec<_> = (of_rows[side].iter())
                .map(|group| candidates.get_index_of(group.as_ref()?))
                .collect();
            self.sides.groups(side, candidates.len(), &groups)
        });
        let mut found = Vec::new();
        for (candidate, &group) in candidates.iter().enumerate() {
            let [before, after] = weights[group];
            let noise = noise.blurred(self.sides.blur(&sides, candidate, sum));
            if is_exceeded(
                noise.with(Groups::variation(&sides, candidate)),
                [before, after],
            ) {
                let path = path(group);
                found.push(Turnover {
                    path,
                    before,
                    after,
                });
            }
        }
        found.sort_by(|a, b| (b.before + b.after).total_cmp(&(a.before + a.after)));
        found
    }
}

/// Stacks that differ only in what was inlined are one path: its callers' number and its function.
/// Returns the paths, and the number of each node's.
fn paths(tree: &CallTree) -> (Vec<(usize, &str)>, Vec<usize>) {
    let inlined = tree
        .names()
        .filter_map(|it| it.strip_suffix(INLINED_SUFFIX));
    let inlined: HashSet<&str> = inlined.collect();
    let functions = tree
        .names()
        .map(|it| it.strip_suffix(INLINED_SUFFIX).unwrap_or(it));
    let functions = Vec::from_iter(functions.map(|it| (it, inlined.contains(it))));
    let (mut paths, mut path_of) = (vec![(0, "")], vec![0]);
    // Only below a function that is inlined somewhere can two nodes be one path.
    let (mut may_repeat, mut known) = (vec![false], HashMap::default());
    for node in 1..tree.len() {
        let (function, is_inlined) = functions[tree.name_index(node)];
        let path = (path_of[tree.parent(node)], function);
        may_repeat.push(is_inlined || may_repeat[tree.parent(node)]);
        let mut add = || {
            paths.push(path);
            paths.len() - 1
        };
        path_of.push(match may_repeat[node] {
            true => *known.entry(path).or_insert_with(add),
            false => add(),
        });
    }
    (paths, path_of)
}
