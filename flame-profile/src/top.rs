//! Functions by weight.

use crate::tree::{CallTree, ROOT};
use crate::{FrameKind, Profile, View};

/// What one function cost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FunctionWeight {
    /// The name as shown, with its suffix.
    pub function: String,
    /// The weight of the stacks that end in it.
    pub self_weight: f64,
    /// The weight of the stacks that hold it, however many times.
    pub total_weight: f64,
}

/// Every function, by self weight, then total weight, then name. Markers such as process names
/// are left out unless a stack ends in one.
pub fn top(profile: &Profile, view: &View) -> Vec<FunctionWeight> {
    let (tree, own) = CallTree::of(profile, view);
    let subtree = tree.subtree_weights(&own);
    let mut functions: Vec<Option<FunctionWeight>> = vec![None; tree.name_count()];
    let mut calls_under_way = vec![0_usize; tree.name_count()];
    // The depth and name of each function on the way to the node at hand.
    let mut callers: Vec<(usize, usize)> = Vec::new();

    for visit in tree.walk() {
        while let Some((_, name)) = callers.pop_if(|(depth, _)| *depth >= visit.depth) {
            calls_under_way[name] -= 1;
        }
        let node = visit.node;
        let is_mere_marker = tree.kind(node) == FrameKind::Marker && own[node] == 0.0;
        if node == ROOT || is_mere_marker || subtree[node] == 0.0 {
            continue;
        }
        let name = tree.name_index(node);
        let function = functions[name].get_or_insert_with(|| FunctionWeight {
            function: tree.name(node).into(),
            self_weight: 0.0,
            total_weight: 0.0,
        });
        function.self_weight += own[node];
        if calls_under_way[name] == 0 {
            function.total_weight += subtree[node];
        }
        calls_under_way[name] += 1;
        callers.push((visit.depth, name));
    }

    let mut functions: Vec<_> = functions.into_iter().flatten().collect();
    functions.sort_by(|a, b| {
        (b.self_weight.total_cmp(&a.self_weight))
            .then(b.total_weight.total_cmp(&a.total_weight))
            .then_with(|| a.function.cmp(&b.function))
    });
    functions
}
