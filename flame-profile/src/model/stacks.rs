//! The prefix tree of stacks.

use foldhash::HashMap;

use super::{FrameId, StackId};

/// Most stacks have one callee at most, so only further ones cost a look-up by hash.
#[derive(Clone, Debug)]
pub(crate) struct StackTree {
    /// By id. A stack's id is always below those of its callees.
    nodes: Vec<Node>,
    further_callees: HashMap<(StackId, FrameId), StackId>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    callers: StackId,
    frame: FrameId,
    /// [`StackId::EMPTY`] while there is none.
    first_callee: StackId,
}

impl Default for StackTree {
    fn default() -> Self {
        let empty = Node {
            callers: StackId::EMPTY,
            frame: FrameId::new(0),
            first_callee: StackId::EMPTY,
        };
        Self {
            nodes: vec![empty],
            further_callees: HashMap::default(),
        }
    }
}

impl StackTree {
    #[inline]
    pub fn push(&mut self, callers: StackId, frame: FrameId) -> StackId {
        let fresh = StackId::new(self.nodes.len());
        let first = self.nodes[callers.index()].first_callee;
        if first == StackId::EMPTY {
            self.nodes[callers.index()].first_callee = fresh;
        } else if self.nodes[first.index()].frame == frame {
            return first;
        } else {
            let further = *self
                .further_callees
                .entry((callers, frame))
                .or_insert(fresh);
            if further != fresh {
                return further;
            }
        }
        self.nodes.push(Node {
            callers,
            frame,
            first_callee: StackId::EMPTY,
        });
        fresh
    }

    #[inline]
    pub fn pop(&self, stack: StackId) -> Option<(StackId, FrameId)> {
        let node = self.nodes[stack.index()];
        (stack != StackId::EMPTY).then_some((node.callers, node.frame))
    }

    /// Every stack but the empty one, in the order of their ids.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (StackId, FrameId)> {
        self.nodes[1..]
            .iter()
            .map(|node| (node.callers, node.frame))
    }
}
