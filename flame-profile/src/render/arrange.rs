//! The trees that a picture shows: the profile's own, or one of cut or reversed stacks.

use std::borrow::Cow;

use super::layout::{self, Cell};
use super::picture::{Frame, Look};
use super::samples::{self, Sample};
use super::text::without_suffix;
use super::{Options, PictureError, chart};
use crate::tree::{CallTree, ROOT};

/// A tree and the places of its frames. A sandwich has two, which share their root.
pub(super) struct Panel<'a, const N: usize> {
    pub tree: Cow<'a, CallTree>,
    /// For each node of the profile's tree, where its self weight went. `None` if nothing moved.
    pub ends: Option<Vec<Option<usize>>>,
    pub cells: Vec<Cell<N>>,
    holds_callers: bool,
}

impl<const N: usize> Panel<'_, N> {
    pub fn frame(&self, cell: &Cell<N>, look: Look) -> Frame {
        let depth = cell.depth as isize;
        Frame {
            name: self.tree.name(cell.node).into(),
            level: if self.holds_callers { -depth } else { depth },
            start: cell.start,
            share: cell.share,
            look,
        }
    }
}

/// One panel, or a sandwich's callees and callers. The very first cell is the root.
pub(super) fn panels<'a, const N: usize>(
    tree: &'a CallTree,
    samples: &[Sample<N>],
    options: &Options,
) -> Result<Vec<Panel<'a, N>>, PictureError> {
    let is_plain = options.base.is_empty() && options.sandwich.is_none() && !options.reverse;
    if is_plain || samples.is_empty() {
        return Ok(vec![Panel {
            tree: Cow::Borrowed(tree),
            ends: None,
            cells: place(tree, samples, options)?,
            holds_callers: false,
        }]);
    }
    let mut mover = Mover {
        tree,
        samples,
        options,
        base: None,
    };
    if !options.base.is_empty() {
        mover.base = Some(mover.find(&options.base)?.0);
    }
    let Some(function) = &options.sandwich else {
        return Ok(vec![mover.panel(ROOT, |path| {
            if options.reverse {
                let roots = samples::root_count(tree, path, options);
                path[roots..].reverse();
            }
            Some(())
        })?]);
    };

    // Only the outermost call counts, so that recursion adds nothing.
    let (is_function, example) = mover.find(std::slice::from_ref(function))?;
    let outermost = |path: &[usize]| path.iter().position(|&it| is_function[tree.name_index(it)]);
    let callees = mover.panel(example, |path| {
        path.drain(..=outermost(path)?);
        Some(())
    })?;
    let mut callers = mover.panel(example, |path| {
        path.truncate(outermost(path)?);
        path.reverse();
        Some(())
    })?;
    callers.holds_callers = true;
    callers.cells.retain(|cell| cell.node != ROOT);
    Ok(vec![callees, callers])
}

fn place<const N: usize>(
    tree: &CallTree,
    samples: &[Sample<N>],
    options: &Options,
) -> Result<Vec<Cell<N>>, PictureError> {
    if options.chart {
        chart::cells(tree, samples, options)
    } else {
        layout::cells(tree, samples, options)
    }
}

/// Moves samples to new trees.
struct Mover<'a, const N: usize> {
    tree: &'a CallTree,
    samples: &'a [Sample<N>],
    options: &'a Options,
    /// By name, whether stacks start there.
    base: Option<Vec<bool>>,
}

impl<const N: usize> Mover<'_, N> {
    /// By name, whether it is one of `functions`; and a node of one, in a stack that has weight.
    fn find(&self, functions: &[String]) -> Result<(Vec<bool>, usize), PictureError> {
        let is_wanted = |name| functions.iter().any(|function| is_named(name, function));
        let matches: Vec<bool> = self.tree.names().map(is_wanted).collect();
        let weighted = (self.samples.iter()).filter(|sample| samples::width(&sample.values) > 0.0);
        let example = weighted
            .flat_map(|sample| self.tree.ancestry(sample.node))
            .find(|&node| matches[self.tree.name_index(node)])
            .ok_or_else(|| PictureError::NoSuchFunction(functions.join("` or `")))?;
        Ok((matches, example))
    }

    /// The stacks as `edit` leaves them, under the call of `root`. `None` drops a stack.
    fn panel(
        &self,
        root: usize,
        edit: impl Fn(&mut Vec<usize>) -> Option<()>,
    ) -> Result<Panel<'static, N>, PictureError> {
        let source = self.tree;
        let mut root = source.call(root);
        root.waits = false;
        let mut tree = source.sprout(root);
        let mut ends = vec![None; source.len()];
        let mut path = Vec::new();
        let moved = |sample: &Sample<N>| {
            if ends[sample.node].is_none() {
                source.trace(sample.node, &mut path);
                if let Some(base) = &self.base {
                    path.drain(..path.iter().rposition(|&it| base[source.name_index(it)])?);
                }
                edit(&mut path)?;
                let calls = path.iter().map(|&node| source.call(node));
                ends[sample.node] = Some(calls.fold(ROOT, |parent, call| tree.child(parent, call)));
            }
            let node = ends[sample.node]?;
            Some(Sample { node, ..*sample })
        };
        let samples: Vec<_> = self.samples.iter().filter_map(moved).collect();
        Ok(Panel {
            cells: place(&tree, &samples, self.options)?,
            tree: Cow::Owned(tree),
            ends: Some(ends),
            holds_callers: false,
        })
    }
}

/// A function may be named without the suffix, file or offset with which it is shown.
pub(crate) fn is_named(shown: &str, function: &str) -> bool {
    shown == function
        || (without_suffix(shown).strip_prefix(function)).is_some_and(|rest| {
            rest.is_empty() || rest.starts_with(" (") || rest.starts_with("+0x")
        })
}
