//! The call tree that outputs work on: stacks merged by the text of their frames, without labels.

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::{FrameKind, Profile, StackId, View};

/// The node above all stacks. A node's number is always above its parent's.
pub const ROOT: usize = 0;

const NO_FRAMES: &str = "[unknown]";

/// Calls, numbered from [`ROOT`].
#[derive(Clone, Debug)]
pub struct CallTree {
    names: IndexSet<String, RandomState>,
    nodes: Vec<Node>,
    /// Of the first so many nodes, or 0. It catches up when it is needed, which most trees never do.
    first_children: Vec<u32>,
    /// Most nodes have one child at most, so only further ones cost a look-up by hash.
    further_children: HashMap<u64, u32>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    parent: u32,
    call: Call,
}

/// What a node stands for, wherever it hangs.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    name: u32,
    kind: FrameKind,
    /// Keeps time off the CPU apart from time on it.
    pub waits: bool,
}

impl Call {
    /// As [`CallTree::name_index`] gives it.
    #[inline]
    pub fn name_index(self) -> usize {
        self.name as usize
    }
}

impl Node {
    #[inline]
    fn key(self) -> u64 {
        u64::from(self.parent) << 32 | u64::from(self.call.name) << 1 | u64::from(self.call.waits)
    }
}

/// The node of each stack of a profile.
pub struct StackNodes(Vec<u32>);

impl StackNodes {
    /// The node at which `stack` ends.
    #[inline]
    pub fn get(&self, stack: StackId) -> usize {
        self.0[stack.index()] as usize
    }
}

/// The node at which each row of a profile ends.
#[derive(Debug)]
pub struct Leaves(Vec<usize>);

impl Leaves {
    /// Row after row.
    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied()
    }
}

/// A step of a depth-first walk.
#[derive(Clone, Copy)]
pub struct Visit {
    /// The node that is reached.
    pub node: usize,
    /// 0 for [`ROOT`].
    pub depth: usize,
}

impl Default for CallTree {
    fn default() -> Self {
        let all = Call {
            name: 0,
            kind: FrameKind::Marker,
            waits: false,
        };
        Self::with_root(IndexSet::from_iter(["all".to_owned()]), all)
    }
}

impl CallTree {
    /// A tree with nothing but the function of `node`, which takes the calls of this one.
    pub fn sprout(&self, node: usize) -> Self {
        let root = Call {
            waits: false,
            ..self.call(node)
        };
        Self::with_root(self.names.clone(), root)
    }

    fn with_root(names: IndexSet<String, RandomState>, call: Call) -> Self {
        let parent = u32::MAX;
        Self {
            names,
            nodes: vec![Node { parent, call }],
            first_children: vec![0],
            further_children: HashMap::default(),
        }
    }

    /// Adds the stacks of `profile`.
    pub fn insert(&mut self, profile: &Profile, view: &View) -> Leaves {
        let nodes = self.insert_stacks(profile, view);
        Leaves(profile.rows().map(|row| nodes.get(row.stack)).collect())
    }

    /// The same, for a caller who goes by stacks and not by rows.
    pub fn insert_stacks(&mut self, profile: &Profile, view: &View) -> StackNodes {
        let calls: Vec<Call> = profile
            .frame_table()
            .map(|frame| self.intern(view.frame_text(profile, frame), frame.kind))
            .collect();
        self.insert_calls(profile, &calls)
    }

    /// The same, given what each of the profile's frames stands for.
    pub fn insert_calls(&mut self, profile: &Profile, calls: &[Call]) -> StackNodes {
        // Where no two frames read alike, no two stacks do, and nothing has to be looked up.
        let mut seen = vec![false; self.names.len()];
        let is_all_new = self.len() == 1
            && (calls.iter()).all(|call| !std::mem::replace(&mut seen[call.name as usize], true));

        let stacks = profile.stack_table();
        let mut nodes = Vec::with_capacity(stacks.size_hint().0 + 1);
        self.nodes.reserve(nodes.capacity());
        if !is_all_new {
            (self.further_children).reserve(profile.rows().len());
        }
        nodes.push(ROOT as u32);
        for (callers, frame) in stacks {
            let (parent, call) = (nodes[callers.index()], calls[frame.index()]);
            nodes.push(if is_all_new {
                self.nodes.push(Node { parent, call });
                nodes.len() as u32
            } else {
                self.child(parent as usize, call) as u32
            });
        }
        if profile.rows().any(|row| row.stack == StackId::EMPTY) {
            let call = self.intern(NO_FRAMES.into(), FrameKind::Marker);
            nodes[StackId::EMPTY.index()] = self.child(ROOT, call) as u32;
        }
        StackNodes(nodes)
    }

    /// The node in which `parent` makes `call`. A new one is added if there is none.
    #[inline]
    pub fn child(&mut self, parent: usize, call: Call) -> usize {
        for unindexed in self.first_children.len()..self.len() {
            self.index(self.nodes[unindexed]);
            self.first_children.push(0);
        }
        let parent = parent as u32;
        let node = Node { parent, call };
        let number = self.index(node);
        if number == self.len() {
            self.nodes.push(node);
            self.first_children.push(0);
        }
        number
    }

    /// The number of the indexed node that is like `node`. If there is none, it gets the next.
    #[inline]
    fn index(&mut self, node: Node) -> usize {
        let next = u32::try_from(self.first_children.len()).expect("a tree holds under 2^32 nodes");
        let first = &mut self.first_children[node.parent as usize];
        if *first == 0 {
            *first = next;
            return next as usize;
        }
        match self.nodes[*first as usize].key() == node.key() {
            true => *first as usize,
            false => *self.further_children.entry(node.key()).or_insert(next) as usize,
        }
    }

    /// Like [`Self::child`], for a call that is known to be new or is to be kept apart.
    pub fn add(&mut self, parent: usize, call: Call) -> usize {
        let parent = parent as u32;
        self.nodes.push(Node { parent, call });
        self.len() - 1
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

    /// Every node, parents first and siblings by name.
    pub fn walk(&self) -> impl Iterator<Item = Visit> {
        let mut by_name: Vec<usize> = (0..self.names.len()).collect();
        by_name.sort_unstable_by_key(|&name| &self.names[name]);
        let mut rank = vec![0; by_name.len()];
        for (position, name) in by_name.into_iter().enumerate() {
            rank[name] = position;
        }
        // Each node's children, as a list that is linked through the siblings and ends in ROOT.
        let (mut first_child, mut sibling) = (vec![0_u32; self.len()], vec![0_u32; self.len()]);
        for node in 1..self.len() {
            sibling[node] = std::mem::replace(&mut first_child[self.parent(node)], node as u32);
        }

        let mut pending = vec![Visit {
            node: ROOT,
            depth: 0,
        }];
        std::iter::from_fn(move || {
            let visit = pending.pop()?;
            let (others, depth) = (pending.len(), visit.depth + 1);
            let mut node = first_child[visit.node] as usize;
            while node != ROOT {
                pending.push(Visit { node, depth });
                node = sibling[node] as usize;
            }
            pending[others..].sort_unstable_by_key(|it| Reverse(rank[self.name_index(it.node)]));
            Some(visit)
        })
    }

    /// `node` and its callers, innermost first, without [`ROOT`].
    pub fn ancestry(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| Some(self.parent(node)))
            .take_while(|&node| node != ROOT)
    }

    /// How many nodes there are, with [`ROOT`].
    #[expect(clippy::len_without_is_empty, reason = "there is always the root")]
    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// How many names there are.
    pub fn name_count(&self) -> usize {
        self.names.len()
    }

    /// The caller of any node but [`ROOT`].
    #[inline]
    pub fn parent(&self, node: usize) -> usize {
        self.nodes[node].parent as usize
    }

    /// A number below [`Self::name_count`] that nodes of the same name share.
    #[inline]
    pub fn name_index(&self, node: usize) -> usize {
        self.call(node).name_index()
    }

    /// The text of a node's frame.
    #[inline]
    pub fn name(&self, node: usize) -> &str {
        &self.names[self.name_index(node)]
    }

    /// Every name, in the order of [`Self::name_index`].
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// What sort of code a node ran.
    #[inline]
    pub fn kind(&self, node: usize) -> FrameKind {
        self.call(node).kind
    }

    /// What a node stands for.
    #[inline]
    pub fn call(&self, node: usize) -> Call {
        self.nodes[node].call
    }

    /// The call of a function that is shown as `name`.
    pub fn intern(&mut self, name: String, kind: FrameKind) -> Call {
        Call {
            name: self.names.insert_full(name).0 as u32,
            kind,
            waits: false,
        }
    }
}
