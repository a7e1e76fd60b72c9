//! Finding the callers behind a change.

use std::collections::BTreeMap;

use super::code::function_at;
use flame_profile::tree::{CallTree, ROOT};

/// Past so many callers only the heaviest stack is followed, or deep recursion would take
/// quadratic time.
const MOST_VOTES: usize = 256;

/// Goes from a function towards the root, each time to the caller through which most of the
/// change came. `stacks` holds the function's nodes with their parts in the change.
pub(crate) fn explaining_callers(tree: &CallTree, mut stacks: Vec<(usize, f64)>) -> Vec<String> {
    // `None` for the stacks that have no more callers.
    let name_of = |node| (node != ROOT).then(|| function_at(tree, node));
    let mut path = Vec::new();
    loop {
        let mut by_caller: BTreeMap<Option<&str>, f64> = BTreeMap::new();
        for (node, part) in &mut stacks {
            *node = tree.parent(*node);
            *by_caller.entry(name_of(*node)).or_default() += *part;
        }
        let Some((Some(caller), _)) = by_caller.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
        else {
            path.reverse();
            return path;
        };
        stacks.retain(|&(node, _)| name_of(node) == Some(caller));
        path.push(caller.to_owned());
        if path.len() == MOST_VOTES {
            stacks = Vec::from_iter(stacks.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)));
        }
    }
}
