//! A profile as weights at the nodes of a tree.

use foldhash::HashMap;

use super::{Options, Order};
use crate::startup::START_UP;
use flame_profile::WAITING_FRAME;
use flame_profile::tree::{CallTree, ROOT};
use flame_profile::{FrameKind, LabelsId, Profile, SHORTENED, Step, TRUNCATED, View, label};

/// The weight of one stack: one column, or before and after.
#[derive(Clone, Copy)]
pub(super) struct Sample<const N: usize> {
    pub node: usize,
    pub values: [f64; N],
}

/// A stack is as wide as the largest of its values.
pub(super) fn width(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

/// The samples are in order of time if the options ask for it. Those off the CPU have nodes of
/// their own.
pub(super) fn of<const N: usize>(
    profile: &Profile,
    view: &View,
    columns: [usize; N],
    options: &Options,
) -> (CallTree, Vec<Sample<N>>) {
    let mut tree = CallTree::default();
    let nodes = tree.insert_stacks(profile, view);
    let mut twins = None;
    let sample = |Step { row, .. }| {
        let mut node = nodes.get(row.stack);
        if profile.waits(&row) {
            let twins = twins.get_or_insert_with(|| twins_of_roots(&tree, options));
            node = waiting_twin(&mut tree, node, twins);
        }
        let values = columns.map(|column| row.values[column].max(0.0));
        Sample { node, values }
    };
    let samples = if options.chart || options.order == Order::Time {
        let mut steps: Vec<Step<'_>> = profile.steps().collect();
        steps.sort_by_key(|step| step.at);
        if options.chart {
            group_by_thread(profile, &mut steps);
        }
        steps.into_iter().map(sample).collect()
    } else {
        let steps = profile.rows().map(|row| Step { at: None, row });
        steps.map(sample).collect()
    };
    (tree, samples)
}

/// For each node, the innermost of the frames at the start of its stack that say who ran it and
/// are no code, or [`ROOT`].
pub(super) fn innermost_roots(tree: &CallTree, options: &Options) -> Vec<usize> {
    let (mut roots, mut depths) = (vec![ROOT; tree.len()], vec![0; tree.len()]);
    for node in 1..tree.len() {
        let parent = tree.parent(node);
        depths[node] = depths[parent] + 1;
        let is_root = roots[parent] == parent
            && match options.kept_roots {
                Some(count) => depths[node] <= count,
                None => {
                    tree.kind(node) == FrameKind::Marker
                        && !matches!(
                            tree.name(node),
                            TRUNCATED | SHORTENED | WAITING_FRAME | START_UP
                        )
                }
            };
        roots[node] = if is_root { node } else { roots[parent] };
    }
    roots
}

/// A stack off the CPU shares only the process or thread with the one on it.
fn twins_of_roots(tree: &CallTree, options: &Options) -> Vec<Option<usize>> {
    let roots = innermost_roots(tree, options).into_iter().enumerate();
    Vec::from_iter(roots.map(|(node, root)| (node == root).then_some(node)))
}

/// The same stack off the CPU. `twins` has those that are known, by node.
fn waiting_twin(tree: &mut CallTree, node: usize, twins: &mut [Option<usize>]) -> usize {
    let new = Vec::from_iter(tree.ancestry(node).take_while(|&it| twins[it].is_none()));
    for &node in new.iter().rev() {
        let mut call = tree.call(node);
        call.waits = true;
        twins[node] = twins[tree.parent(node)].map(|parent| tree.child(parent, call));
    }
    twins[node].expect("the root is its own twin")
}

/// Threads that run at the same time would cut each other's calls into slivers.
fn group_by_thread(profile: &Profile, steps: &mut [Step<'_>]) {
    // A group's place is that of its first step.
    let mut places = HashMap::default();
    let mut place = |group: Vec<_>| {
        let next = places.len();
        *places.entry(group).or_insert(next)
    };
    let mut ranks: HashMap<LabelsId, [usize; 3]> = HashMap::default();
    for Step { row, .. } in steps.iter() {
        ranks.entry(row.labels).or_insert_with(|| {
            let group = |keeps: fn(&str) -> bool| {
                let labels = profile.labels(row.labels);
                labels.filter(|(key, _)| keeps(key)).collect()
            };
            [
                place(group(|key| key == label::COMM)),
                place(group(|key| key == label::PID)),
                place(group(|key| key != label::STATE)),
            ]
        });
    }
    steps.sort_by_cached_key(|step| ranks[&step.row.labels]);
}
