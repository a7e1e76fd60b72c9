//! Trees of stacks that are merged from their leaves.
//!
//! Such a tree can have the square of the source's nodes. So the stacks are sorted, which puts
//! those that merge side by side, and only the frames that may be wide enough to draw get callers.

use std::ops::Range;

use super::callers::{Callers, Run};
use super::layout::add;
use super::samples::{self, Sample};
use super::{Options, PictureError};
use flame_profile::tree::{CallTree, ROOT};

/// No browser opens a picture with more.
const MOST_FRAMES: usize = 5_000_000;

/// A new tree, and for each node of the old one, where its self weight goes.
pub(super) type Rearranged = (CallTree, Vec<Option<usize>>);

struct Stack {
    /// The node of the old tree that has its weight.
    source: usize,
    /// The node of the new tree that it hangs under.
    under: usize,
    run: Run,
    width: f64,
}

/// Every stack, leaf first, under its process or thread.
pub(super) fn under_their_roots<const N: usize>(
    source: &CallTree,
    samples: &[Sample<N>],
    options: &Options,
) -> Result<Rearranged, PictureError> {
    let roots = samples::innermost_roots(source, options);
    let (mut tree, mut copies) = (source.sprout(ROOT), vec![ROOT; source.len()]);
    for node in (1..source.len()).filter(|&node| roots[node] == node) {
        copies[node] = tree.child(copies[source.parent(node)], source.call(node));
    }
    let span = |node: usize| Some((node, roots[node], copies[roots[node]]));
    merge(source, tree, samples, span, options)
}

/// The callers of each node's call in `calls`, under the function of `root`.
pub(super) fn callers<const N: usize>(
    source: &CallTree,
    root: usize,
    calls: &[Option<usize>],
    samples: &[Sample<N>],
    options: &Options,
) -> Result<Rearranged, PictureError> {
    let span = |node: usize| Some((source.parent(calls[node]?), ROOT, ROOT));
    merge(source, source.sprout(root), samples, span, options)
}

/// For a node with weight, `span` gives the first frame of its new stack, the caller before which
/// that ends, and the node of `tree` to hang it under.
fn merge<const N: usize>(
    source: &CallTree,
    mut tree: CallTree,
    samples: &[Sample<N>],
    span: impl Fn(usize) -> Option<(usize, usize, usize)>,
    options: &Options,
) -> Result<Rearranged, PictureError> {
    let callers = Callers::new(source);
    let (mut widths, mut totals) = (vec![0.0; source.len()], [0.0; N]);
    for sample in samples.iter().filter(|it| span(it.node).is_some()) {
        widths[sample.node] += samples::width(&sample.values);
        add(&mut totals, sample.values);
    }
    // The widths are no less than what the layout finds, and the whole is no more. The factor
    // leaves room for rounding.
    let least = samples::width(&totals) * options.least_share() * 0.999;
    let stack = |(source, width): (usize, f64)| {
        let (leaf, end, under) = span(source).filter(|_| width > 0.0)?;
        let run = callers.run(leaf, end);
        Some(Stack {
            source,
            under,
            run,
            width,
        })
    };
    let mut stacks = Vec::from_iter(widths.into_iter().enumerate().filter_map(stack));
    stacks.sort_unstable_by(|a, b| {
        (a.under.cmp(&b.under)).then_with(|| callers.compare(a.run, b.run))
    });
    let mut sums = vec![0.0];
    for stack in &stacks {
        sums.push(sums[sums.len() - 1] + stack.width);
    }

    let mut ends = vec![None; source.len()];
    // Stacks that share so many frames, and the node at which those end.
    let mut pending = Vec::new();
    for same in stacks.chunk_by(|a, b| a.under == b.under) {
        let start = pending
            .last()
            .map_or(0, |(last, ..): &(Range<usize>, _, _)| last.end);
        pending.push((start..start + same.len(), 0, same[0].under));
    }
    while let Some((mut range, shared, node)) = pending.pop() {
        if tree.len() > MOST_FRAMES + source.len() {
            return Err(PictureError::TooManyFrames(MOST_FRAMES));
        }
        if shared > 0 && sums[range.end] - sums[range.start] < least {
            // Stacks that differ stay apart, as each is as wide as its larger side.
            for same in stacks[range].chunk_by(|a, b| callers.compare(a.run, b.run).is_eq()) {
                let end = tree.add(node, tree.call(node));
                same.iter().for_each(|stack| ends[stack.source] = Some(end));
            }
            continue;
        }
        while let Some(first) = stacks[range.clone()].first() {
            if first.run.length == shared {
                ends[first.source] = Some(node);
                range.start += 1;
                continue;
            }
            let frame = |stack: &Stack| callers.above(stack.run.leaf, shared);
            let next = frame(first);
            let merges = |stack: &Stack| callers.key(frame(stack)) == callers.key(next);
            let end = range.start + stacks[range.clone()].partition_point(merges);
            // Only beside the roots can the call be there already.
            let callee = match shared {
                0 => tree.child(node, source.call(next)),
                _ => tree.add(node, source.call(next)),
            };
            pending.push((range.start..end, shared + 1, callee));
            range.start = end;
        }
    }
    Ok((tree, ends))
}
