//! Where each frame of a flame graph goes.

use super::samples::{self, Sample};
use super::{Options, Order, PictureError};
use flame_profile::tree::{CallTree, ROOT};

/// A frame's place, across in fractions of the whole.
pub(super) struct Cell<const N: usize> {
    pub node: usize,
    pub depth: usize,
    pub start: f64,
    pub share: f64,
    /// Its weights, together with those of its callees.
    pub values: [f64; N],
}

pub(super) fn add<const N: usize>(sums: &mut [f64; N], values: [f64; N]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
    }
}

/// The frames that are wide enough to draw, each before its callees.
pub(super) fn cells<const N: usize>(
    tree: &CallTree,
    samples: &[Sample<N>],
    options: &Options,
) -> Result<Vec<Cell<N>>, PictureError> {
    let (values, widths) = subtree_sums(tree, samples);
    let width = |node: usize| *widths.get(node).unwrap_or(&values[node][0]);
    if width(ROOT) == 0.0 {
        return Ok(Vec::new());
    }
    let whole = options.whole(width(ROOT))?;
    let least = whole * options.least_share();
    let is_shown = |node| node == ROOT || width(node) >= least;

    // Most of a large tree is too narrow. Only the callees of what is shown need an order.
    let mut calls: Vec<(usize, usize)> = (1..tree.len())
        .map(|node| (tree.parent(node), node))
        .filter(|&(parent, node)| is_shown(parent) && width(node) > 0.0)
        .collect();
    let firsts = (options.order == Order::Time).then(|| first_samples(tree, samples));
    let name = |node| (tree.call(node).waits, tree.name(node));
    let order = |a: usize, b: usize| match (&firsts, options.order) {
        (Some(firsts), _) => firsts[a].cmp(&firsts[b]),
        (_, Order::Weight) => (width(b).total_cmp(&width(a))).then_with(|| name(a).cmp(&name(b))),
        _ => name(a).cmp(&name(b)),
    };
    calls.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| order(a.1, b.1)));

    let mut cells = Vec::new();
    let mut pending = vec![(ROOT, 0, 0.0)];
    while let Some((node, depth, mut start)) = pending.pop() {
        cells.push(Cell {
            node,
            depth,
            start: start / whole,
            share: width(node) / whole,
            values: values[node],
        });
        let others = pending.len();
        let later = &calls[calls.partition_point(|&(parent, _)| parent < node)..];
        for &(_, callee) in later.iter().take_while(|&&(parent, _)| parent == node) {
            if is_shown(callee) {
                pending.push((callee, depth + 1, start));
            }
            start += width(callee);
        }
        pending[others..].reverse();
    }
    Ok(cells)
}

/// The values and the width of each node with its callees. One value is its own width, so then
/// there are no widths.
fn subtree_sums<const N: usize>(
    tree: &CallTree,
    samples: &[Sample<N>],
) -> (Vec<[f64; N]>, Vec<f64>) {
    let mut values = vec![[0.0; N]; tree.len()];
    for sample in samples {
        add(&mut values[sample.node], sample.values);
    }
    let mut widths = Vec::new();
    if N > 1 {
        widths.extend(values.iter().map(|own| samples::width(own)));
        widths = tree.subtree_weights(&widths);
    }
    for node in (1..tree.len()).rev() {
        let callee = values[node];
        add(&mut values[tree.parent(node)], callee);
    }
    (values, widths)
}

/// For each node, the position of the first sample in its subtree.
fn first_samples<const N: usize>(tree: &CallTree, samples: &[Sample<N>]) -> Vec<usize> {
    let mut firsts = vec![usize::MAX; tree.len()];
    for (position, sample) in samples.iter().enumerate() {
        for node in tree.ancestry(sample.node) {
            if firsts[node] <= position {
                break;
            }
            firsts[node] = position;
        }
    }
    firsts
}
