//! Functions by weight.

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::select::{GroupBy, Services};
use crate::tree::{CallTree, Leaves, Visit};
use crate::{FrameKind, Profile, SHORTENED, View, WaitReason, printable};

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
    /// The weight of the other stacks that may hold it, as they have `[shortened]` for some callers.
    pub possible_weight: f64,
}

impl FunctionWeight {
    /// Threads with nothing to do are most of all waits, and no news.
    fn rank(&self) -> u8 {
        let marker = self.function.rfind('[').map(|at| &self.function[at..]);
        match marker.and_then(WaitReason::of_marker) {
            _ if self.self_weight <= 0.0 => 2,
            Some(reason) if reason.is_idle() => 1,
            _ => 0,
        }
    }
}

/// What the rows with the same root frames cost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GroupWeight {
    /// The name for each key by which rows were grouped.
    pub names: Vec<String>,
    /// The weight of its rows.
    pub total: f64,
    /// As [`top`] lists them.
    pub functions: Vec<FunctionWeight>,
}

/// Every function, by self weight, then total weight, then name, but idle waits after others. Markers such as process names
/// are left out unless a stack ends in one.
pub fn top(profile: &Profile, view: &View) -> Vec<FunctionWeight> {
    let (mut tally, leaves) = Tally::new(profile, view);
    tally.functions(
        leaves
            .nodes()
            .zip(profile.rows().map(|row| row.values[view.metric])),
    )
}

/// The same for each group of rows that has weight, the heaviest group first.
pub fn top_by_group(profile: &Profile, view: &View, keys: &[GroupBy]) -> Vec<GroupWeight> {
    let (mut tally, leaves) = Tally::new(profile, view);
    let mut rows: IndexMap<Vec<String>, Vec<(usize, f64)>> = IndexMap::new();
    let (mut places, services) = (HashMap::default(), Services::of(profile));
    for (row, leaf) in profile.rows().zip(leaves.nodes()) {
        let place = *places.entry(row.labels).or_insert_with(|| {
            let name = |key: &GroupBy| {
                printable(&key.root_name(profile, &services, row.labels)).into_owned()
            };
            let group = rows.entry(keys.iter().map(name).collect());
            let place = group.index();
            group.or_default();
            place
        });
        rows[place].push((leaf, row.values[view.metric]));
    }
    let groups = rows.into_iter().map(|(names, rows)| GroupWeight {
        names,
        total: rows.iter().map(|&(_, weight)| weight).sum(),
        functions: tally.functions(rows),
    });
    let mut groups = Vec::from_iter(groups.filter(|group| group.total != 0.0));
    groups.sort_by(|a, b| (b.total.total_cmp(&a.total)).then_with(|| a.names.cmp(&b.names)));
    groups
}

/// Sums some rows of a profile, at a cost that follows their stacks and not the whole tree.
struct Tally {
    tree: CallTree,
    /// By node, whether no caller has the same name. Only such calls add to a total weight.
    is_outermost: Vec<bool>,
    /// By node, whether it or a caller is [`SHORTENED`].
    is_shortened: Vec<bool>,
    /// By node, while it is in a sum.
    weights: Vec<Option<Weights>>,
}

#[derive(Clone, Copy, Default)]
struct Weights {
    own: f64,
    callees: f64,
    /// The part of both whose stacks are shortened.
    shortened: f64,
}

impl Tally {
    fn new(profile: &Profile, view: &View) -> (Self, Leaves) {
        let mut tree = CallTree::default();
        let leaves = tree.insert(profile, view);
        let mut is_outermost = vec![false; tree.len()];
        let mut is_shortened = vec![false; tree.len()];
        for node in 1..tree.len() {
            is_shortened[node] =
                is_shortened[tree.parent(node)] || tree.name(node).starts_with(SHORTENED);
        }
        let mut calls_under_way = vec![0_usize; tree.name_count()];
        // The depth and name of each function on the way to the node at hand.
        let mut callers: Vec<(usize, usize)> = Vec::new();
        for Visit { node, depth } in tree.walk() {
            while let Some((_, name)) = callers.pop_if(|(entered, _)| *entered >= depth) {
                calls_under_way[name] -= 1;
            }
            let name = tree.name_index(node);
            is_outermost[node] = calls_under_way[name] == 0;
            // A process may be called as one of its functions is.
            if tree.kind(node) != FrameKind::Marker {
                calls_under_way[name] += 1;
                callers.push((depth, name));
            }
        }
        let tally = Self {
            weights: vec![None; tree.len()],
            is_outermost,
            is_shortened,
            tree,
        };
        (tally, leaves)
    }

    /// `rows` are nodes with their self weights.
    fn functions(&mut self, rows: impl IntoIterator<Item = (usize, f64)>) -> Vec<FunctionWeight> {
        let (tree, weights) = (&self.tree, &mut self.weights);
        let (mut nodes, mut all_shortened) = (Vec::new(), 0.0);
        for (leaf, weight) in rows {
            for node in tree.ancestry(leaf) {
                if weights[node].is_some() {
                    break;
                }
                weights[node] = Some(Weights::default());
                nodes.push(node);
            }
            let sum = weights[leaf].get_or_insert_default();
            sum.own += weight;
            if self.is_shortened[leaf] {
                sum.shortened += weight;
                all_shortened += weight;
            }
        }
        nodes.sort_unstable();

        let mut functions = HashMap::default();
        for &node in nodes.iter().rev() {
            let Weights {
                own,
                callees,
                shortened,
            } = weights[node].take().unwrap_or_default();
            if let Some(caller) = &mut weights[tree.parent(node)] {
                caller.callees += own + callees;
                caller.shortened += shortened;
            }
            let is_marker = tree.kind(node) == FrameKind::Marker;
            if own + callees == 0.0 || (is_marker && own == 0.0) {
                continue;
            }
            let function = functions.entry(tree.name_index(node));
            let function = function.or_insert_with(|| FunctionWeight {
                function: tree.name(node).into(),
                self_weight: 0.0,
                total_weight: 0.0,
                possible_weight: all_shortened,
            });
            function.self_weight += own;
            if self.is_outermost[node] {
                function.total_weight += own + callees;
                function.possible_weight -= shortened;
            }
        }
        let mut functions = Vec::from_iter(functions.into_values());
        functions.sort_by(|a, b| {
            (a.rank().cmp(&b.rank()))
                .then(b.self_weight.total_cmp(&a.self_weight))
                .then(b.total_weight.total_cmp(&a.total_weight))
                .then_with(|| a.function.cmp(&b.function))
        });
        functions
    }
}
