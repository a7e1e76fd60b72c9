//! Stacks as a prefix tree of bounded size.

use std::collections::BTreeMap;
use std::sync::Arc;

/// A position in a [`Tree`]. A node comes after its parent.
pub(crate) type NodeId = usize;

pub(crate) const ROOT: NodeId = 0;
const OTHER_SCOPES: &str = "[other scopes]";
const MAX_NAME_BYTES: usize = 512;

#[derive(Clone)]
pub(crate) struct Tree {
    pub nodes: Vec<Node>,
}

#[derive(Clone, Default)]
pub(crate) struct Node {
    pub parent: NodeId,
    pub name: Arc<str>,
    pub children: BTreeMap<Arc<str>, NodeId>,
}

impl Default for Tree {
    fn default() -> Self {
        Self {
            nodes: vec![Node::default()],
        }
    }
}

impl Tree {
    pub fn find(&self, parent: NodeId, name: &str) -> Option<NodeId> {
        self.nodes[parent].children.get(shortened(name)).copied()
    }

    /// The child of that name. Once the tree has `limit` nodes, all new children of a node are one
    /// `[other scopes]`, which has no children itself. So the tree stays under twice the limit.
    pub fn child(&mut self, parent: NodeId, name: &str, limit: usize) -> NodeId {
        if let Some(known) = self.find(parent, name) {
            known
        } else if self.nodes.len() < limit {
            self.add(parent, name)
        } else if self.is_overflow(parent) {
            parent
        } else {
            (self.find(parent, OTHER_SCOPES)).unwrap_or_else(|| self.add(parent, OTHER_SCOPES))
        }
    }

    pub fn is_overflow(&self, node: NodeId) -> bool {
        *self.nodes[node].name == *OTHER_SCOPES
    }

    fn add(&mut self, parent: NodeId, name: &str) -> NodeId {
        let (id, name) = (self.nodes.len(), Arc::<str>::from(shortened(name)));
        self.nodes[parent].children.insert(Arc::clone(&name), id);
        self.nodes.push(Node {
            parent,
            name,
            children: BTreeMap::new(),
        });
        id
    }
}

fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}
