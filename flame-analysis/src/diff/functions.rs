//! The functions in which stacks end.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use flame_profile::INLINED_SUFFIX;
use flame_profile::tree::CallTree;

/// A new compiler or flag may inline a function, and it is still the same function.
pub(crate) fn function_at(tree: &CallTree, node: usize) -> &str {
    let name = tree.name(node);
    name.strip_suffix(INLINED_SUFFIX).unwrap_or(name)
}

/// The functions of some nodes, numbered in order of appearance.
pub(crate) struct Functions<'a> {
    tree: &'a CallTree,
    pub names: IndexSet<&'a str, RandomState>,
    /// By the tree's number of a name.
    numbers: Vec<Option<usize>>,
}

impl<'a> Functions<'a> {
    pub fn of(tree: &'a CallTree, nodes: impl Iterator<Item = usize>) -> Self {
        let (mut names, mut numbers) = (IndexSet::default(), vec![None; tree.name_count()]);
        for node in nodes {
            numbers[tree.name_index(node)]
                .get_or_insert_with(|| names.insert_full(function_at(tree, node)).0);
        }
        Self {
            tree,
            names,
            numbers,
        }
    }

    pub fn number_at(&self, node: usize) -> Option<usize> {
        self.numbers[self.tree.name_index(node)]
    }
}
