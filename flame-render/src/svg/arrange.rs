//! The trees that a picture shows: the profile's own, or one of cut or reversed stacks.

use std::borrow::Cow;

use super::layout::{self, Cell};
use super::picture::{Appearance, Frame};
use super::reverse::{self, Rearranged};
use super::samples::{self, Sample};
use super::text::without_suffix;
use super::{Options, PictureError, chart};
use crate::startup;
use flame_profile::tree::{CallTree, ROOT};

/// A tree and the places of its frames. A sandwich has two, which share their root.
pub(super) struct Panel<'a, const N: usize> {
    pub tree: Cow<'a, CallTree>,
    /// For each node of the profile's tree, where its self weight went. `None` if nothing moved.
    pub ends: Option<Vec<Option<usize>>>,
    pub cells: Vec<Cell<N>>,
    holds_callers: bool,
}

impl<const N: usize> Panel<'_, N> {
    pub fn frame(&self, cell: &Cell<N>, appearance: Appearance) -> Frame {
        let depth = cell.depth as isize;
        Frame {
            name: self.tree.name(cell.node).into(),
            level: if self.holds_callers { -depth } else { depth },
            start: cell.start,
            share: cell.share,
            appearance,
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
    if (is_plain && !options.folds_start_up) || samples.is_empty() {
        return Ok(vec![Panel {
            tree: Cow::Borrowed(tree),
            ends: None,
            cells: place(tree, samples, options)?,
            holds_callers: false,
        }]);
    }
    let mut whole = Moved {
        tree: Cow::Borrowed(tree),
        ends: Vec::from_iter((0..tree.len()).map(Some)),
    };
    if options.folds_start_up {
        whole = whole.then(startup::fold(tree));
    }
    if !options.base.is_empty() {
        let (is_base, _) = whole.find(&options.base, samples)?;
        whole = whole.then(whole.cut(ROOT, |node, copy| match is_base(node) {
            true => Cut::CallFrom(ROOT),
            false => copy.map_or(Cut::Drop, Cut::CallFrom),
        }));
    }
    let moved = whole.samples(samples);
    let Some(function) = &options.sandwich else {
        if options.reverse {
            whole = whole.then(reverse::under_their_roots(&whole.tree, &moved, options)?);
        }
        return Ok(vec![whole.panel(samples, options)?]);
    };

    // Only the outermost call counts, so that recursion adds nothing.
    let (is_function, example) = whole.find(std::slice::from_ref(function), samples)?;
    let callees = whole.cut(example, |node, copy| match copy {
        Some(copy) => Cut::CallFrom(copy),
        None if is_function(node) => Cut::BeRoot,
        None => Cut::Drop,
    });
    let mut outermost = vec![None; whole.tree.len()];
    for node in 1..outermost.len() {
        let above = outermost[whole.tree.parent(node)];
        outermost[node] = above.or(is_function(node).then_some(node));
    }
    let callers = reverse::callers(&whole.tree, example, &outermost, &moved, options)?;
    let mut callers = whole.then(callers).panel(samples, options)?;
    callers.holds_callers = true;
    callers.cells.retain(|cell| cell.node != ROOT);
    Ok(vec![whole.then(callees).panel(samples, options)?, callers])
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

/// A tree, and for each node of the profile's own tree, where its self weight went.
struct Moved<'a> {
    tree: Cow<'a, CallTree>,
    ends: Vec<Option<usize>>,
}

/// What becomes of a call in a tree of stacks that start further in.
enum Cut {
    Drop,
    BeRoot,
    CallFrom(usize),
}

impl<'a> Moved<'a> {
    fn samples<const N: usize>(&self, samples: &[Sample<N>]) -> Vec<Sample<N>> {
        let moved = |sample: &Sample<N>| {
            let node = self.ends[sample.node]?;
            Some(Sample { node, ..*sample })
        };
        samples.iter().filter_map(moved).collect()
    }

    /// Whether a node is a call of one of `functions`; and such a node, in a stack that has weight.
    fn find<const N: usize>(
        &self,
        functions: &[String],
        samples: &[Sample<N>],
    ) -> Result<(impl Fn(usize) -> bool + use<N>, usize), PictureError> {
        let tree = &self.tree;
        let is_wanted = |name| functions.iter().any(|function| is_named(name, function));
        let names: Vec<bool> = tree.names().map(is_wanted).collect();
        let nodes = Vec::from_iter((0..tree.len()).map(|node| names[tree.name_index(node)]));
        let mut widths = vec![0.0; tree.len()];
        for sample in self.samples(samples) {
            widths[sample.node] += samples::width(&sample.values);
        }
        let widths = tree.subtree_weights(&widths);
        let example = (1..tree.len())
            .find(|&node| nodes[node] && widths[node] > 0.0)
            .ok_or_else(|| PictureError::NoSuchFunction(functions.join("` or `")))?;
        Ok((move |node: usize| nodes[node], example))
    }

    /// A tree under the call of `root`. `fate` gets each node with the copy of its caller.
    fn cut(&self, root: usize, fate: impl Fn(usize, Option<usize>) -> Cut) -> Rearranged {
        let source = &self.tree;
        let (mut tree, mut ends) = (source.sprout(root), vec![None; source.len()]);
        for node in 1..source.len() {
            ends[node] = match fate(node, ends[source.parent(node)]) {
                Cut::Drop => None,
                Cut::BeRoot => Some(ROOT),
                Cut::CallFrom(caller) => Some(tree.child(caller, source.call(node))),
            };
        }
        (tree, ends)
    }

    fn then(&self, (tree, ends): Rearranged) -> Self {
        Self {
            tree: Cow::Owned(tree),
            ends: Vec::from_iter(self.ends.iter().map(|&end| ends[end?])),
        }
    }

    fn panel<const N: usize>(
        self,
        samples: &[Sample<N>],
        options: &Options,
    ) -> Result<Panel<'a, N>, PictureError> {
        Ok(Panel {
            cells: place(&self.tree, &self.samples(samples), options)?,
            tree: self.tree,
            ends: Some(self.ends),
            holds_callers: false,
        })
    }
}

/// A function may be named without the suffix, file or offset with which it is shown.
pub fn is_named(shown: &str, function: &str) -> bool {
    shown == function
        || (without_suffix(shown).strip_prefix(function)).is_some_and(|rest| {
            rest.is_empty() || rest.starts_with(" (") || rest.starts_with("+0x")
        })
}
