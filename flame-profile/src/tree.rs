//! The call tree that outputs work on: stacks merged by the text of their frames, without labels.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use crate::{FrameKind, Profile, StackId, View};

/// The node above all stacks. A node's number is always above its parent's.
pub(crate) const ROOT: usize = 0;

const NO_FRAMES: &str = "[unknown]";

#[derive(Debug)]
pub(crate) struct CallTree {
    names: IndexSet<String, RandomState>,
    /// Keyed by (parent, name).
    nodes: IndexMap<(usize, usize), FrameKind, RandomState>,
}

/// The node at which each row of a profile ends.
#[derive(Debug)]
pub(crate) struct Leaves(Vec<usize>);

impl Leaves {
    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied()
    }
}

/// A step of a depth-first walk.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub node: usize,
    /// 0 for [`ROOT`].
    pub depth: usize,
}

impl CallTree {
    pub fn new() -> Self {
        Self {
            names: IndexSet::from_iter(["all".to_owned()]),
            nodes: IndexMap::from_iter([((usize::MAX, 0), FrameKind::Marker)]),
        }
    }

    /// The tree of one profile, with each node's self weight.
    pub fn of(profile: &Profile, view: &View) -> (Self, Vec<f64>) {
        let mut tree = Self::new();
        let leaves = tree.insert(profile, view);
        let weights = tree.self_weights(profile, &leaves, view.metric);
        (tree, weights)
    }

    pub fn insert(&mut self, profile: &Profile, view: &View) -> Leaves {
        let frames: Vec<(usize, FrameKind)> = profile
            .frame_table()
            .map(|frame| (self.intern(view.frame_text(profile, frame)), frame.kind))
            .collect();
        let mut nodes = vec![ROOT];
        for (callers, frame) in profile.stack_table() {
            let (name, kind) = frames[frame.index()];
            nodes.push(self.child(nodes[callers.index()], name, kind));
        }
        let leaves = profile.rows().map(|row| match row.stack {
            StackId::EMPTY => {
                let name = self.intern(NO_FRAMES.into());
                self.child(ROOT, name, FrameKind::Marker)
            }
            stack => nodes[stack.index()],
        });
        Leaves(leaves.collect())
    }

    /// One column of `profile` by node. Call it once the tree has stopped growing.
    pub fn self_weights(&self, profile: &Profile, leaves: &Leaves, metric: usize) -> Vec<f64> {
        let mut weights = vec![0.0; self.len()];
        for (row, &leaf) in profile.rows().zip(&leaves.0) {
            weights[leaf] += row.values[metric];
        }
        weights
    }

    /// The weight of each node together with all that it calls.
    pub fn subtree_weights(&self, self_weights: &[f64]) -> Vec<f64> {
        let mut weights = self_weights.to_vec();
        for node in (1..self.len()).rev() {
            weights[self.parent(node)] += weights[node];
        }
        weights
    }

    /// The tree with every stack turned leaf first, and the columns of self weights to match.
    pub fn reversed<const N: usize>(&self, columns: [&[f64]; N]) -> (Self, [Vec<f64>; N]) {
        let mut reversed = Self::new();
        reversed.names.clone_from(&self.names);
        let mut moves = Vec::new();
        for leaf in (1..self.len()).filter(|&node| columns.iter().any(|own| own[node] != 0.0)) {
            let end = self.ancestry(leaf).fold(ROOT, |parent, node| {
                reversed.child(parent, self.name_index(node), self.kind(node))
            });
            moves.push((leaf, end));
        }
        let columns = columns.map(|own| {
            let mut moved = vec![0.0; reversed.len()];
            for &(from, to) in &moves {
                moved[to] += own[from];
            }
            moved
        });
        (reversed, columns)
    }

    /// Every node, parents first and siblings by name.
    pub fn walk(&self) -> impl Iterator<Item = Visit> {
        let mut by_name: Vec<usize> = (0..self.names.len()).collect();
        by_name.sort_unstable_by_key(|&name| &self.names[name]);
        let mut rank = vec![0; by_name.len()];
        for (position, name) in by_name.into_iter().enumerate() {
            rank[name] = position;
        }
        let mut edges: Vec<(usize, usize, usize)> = (1..self.len())
            .map(|node| (self.parent(node), rank[self.name_index(node)], node))
            .collect();
        edges.sort_unstable();

        let mut pending = vec![Visit {
            node: ROOT,
            depth: 0,
        }];
        std::iter::from_fn(move || {
            let visit = pending.pop()?;
            let first = edges.partition_point(|&(parent, ..)| parent < visit.node);
            let count = edges[first..].partition_point(|&(parent, ..)| parent == visit.node);
            let children = edges[first..][..count].iter().rev();
            pending.extend(children.map(|&(.., node)| Visit {
                node,
                depth: visit.depth + 1,
            }));
            Some(visit)
        })
    }

    /// `node` and its callers, innermost first, without [`ROOT`].
    pub fn ancestry(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| Some(self.parent(node)))
            .take_while(|&node| node != ROOT)
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn name_count(&self) -> usize {
        self.names.len()
    }

    pub fn parent(&self, node: usize) -> usize {
        self.key(node).0
    }

    /// A number below [`Self::name_count`] that nodes of the same name share.
    pub fn name_index(&self, node: usize) -> usize {
        self.key(node).1
    }

    pub fn name(&self, node: usize) -> &str {
        &self.names[self.name_index(node)]
    }

    pub fn kind(&self, node: usize) -> FrameKind {
        self.nodes[node]
    }

    fn key(&self, node: usize) -> (usize, usize) {
        self.nodes.keys()[node]
    }

    fn intern(&mut self, name: String) -> usize {
        self.names.insert_full(name).0
    }

    fn child(&mut self, parent: usize, name: usize, kind: FrameKind) -> usize {
        let entry = self.nodes.entry((parent, name));
        let node = entry.index();
        entry.or_insert(kind);
        node
    }
}
