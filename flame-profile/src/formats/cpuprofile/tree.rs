//! V8's call tree, whose nodes name their children or their parent.

use foldhash::HashMap;
use serde::Deserialize;

use crate::formats::MAX_DEPTH;
use crate::formats::call_tree::frames;
use crate::formats::json::Number;
use crate::{FrameId, Profile, StackId};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Node {
    pub id: i64,
    #[serde(default)]
    pub call_frame: CallFrame,
    #[serde(default)]
    pub children: Vec<i64>,
    pub parent: Option<i64>,
    #[serde(default)]
    pub hit_count: Number,
    pub self_size: Option<Number>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CallFrame {
    pub function_name: String,
    pub url: Option<String>,
    /// Counted from 0.
    pub line_number: Option<i64>,
}

/// The stack of each node, by id, under `root`.
pub(super) fn stacks(
    nodes: &[Node],
    profile: &mut Profile,
    root: StackId,
) -> Result<HashMap<i64, StackId>, String> {
    let parents = parents(nodes)?;
    let mut known: Vec<Option<(StackId, usize)>> = vec![None; nodes.len()];
    let mut path = Vec::new();
    for first in 0..nodes.len() {
        let mut next = Some(first);
        while let Some(index) = next.filter(|index| known[*index].is_none()) {
            if path.len() == nodes.len() {
                return Err(format!("node {} is among its own callers", nodes[index].id));
            }
            path.push(index);
            next = parents[index];
        }
        let (mut stack, mut depth) = next.and_then(|index| known[index]).unwrap_or((root, 0));
        while let Some(index) = path.pop() {
            let call = &nodes[index].call_frame;
            if parents[index].is_some() || call.function_name != "(root)" {
                let frame = intern(profile, call);
                (stack, depth) = (profile.push(stack, frame), depth + 1);
            }
            if depth > MAX_DEPTH {
                return Err(format!("a stack is over the limit of {MAX_DEPTH} frames"));
            }
            known[index] = Some((stack, depth));
        }
    }
    let stacks = known.into_iter().flatten().map(|(stack, _)| stack);
    Ok(nodes.iter().map(|node| node.id).zip(stacks).collect())
}

/// The position of each node's parent.
fn parents(nodes: &[Node]) -> Result<Vec<Option<usize>>, String> {
    let mut positions = HashMap::default();
    for (index, node) in nodes.iter().enumerate() {
        if positions.insert(node.id, index).is_some() {
            return Err(format!("two nodes have the id {}", node.id));
        }
    }
    let position = |id| (positions.get(id).copied()).ok_or_else(|| format!("node {id} is missing"));
    let mut parents = vec![None; nodes.len()];
    let mut link = |child: usize, parent| match parents[child].replace(parent) {
        Some(other) if other != parent => Err(format!("node {} has two callers", nodes[child].id)),
        _ => Ok(()),
    };
    for (index, node) in nodes.iter().enumerate() {
        if let Some(parent) = &node.parent {
            link(index, position(parent)?)?;
        }
        for child in &node.children {
            link(position(child)?, index)?;
        }
    }
    Ok(parents)
}

fn intern(profile: &mut Profile, call: &CallFrame) -> FrameId {
    let line = (call.line_number).and_then(|it| u32::try_from(it.checked_add(1)?).ok());
    let url = call.url.as_deref().unwrap_or_default();
    frames::script(profile, &call.function_name, url, line.unwrap_or(0))
}
