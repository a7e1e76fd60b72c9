//! One service's call tree, and sets of its stacks.

use flame_profile::tree::{CallTree, ROOT};
use foldhash::HashMap;

use crate::sides::{Author, Code, Origin, Sides, function_at};

/// For each node, whether the stacks that end there are in the set.
pub(crate) type Stacks = Vec<bool>;

pub(crate) struct Calls<'a> {
    pub sides: &'a Sides,
    /// In the order of a depth-first walk, from the root.
    pub nodes: Vec<Node>,
    pub functions: Vec<Function>,
    /// For each side, its rows with their nodes.
    pub rows: [Vec<(u32, u32)>; 2],
    /// For each slice of each side, nodes with their CPU seconds.
    pub slices: [Vec<Vec<(u32, f32)>>; 2],
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Node {
    /// In the tree of all services.
    pub source: usize,
    pub parent: usize,
    /// The position after its last callee.
    pub end: usize,
    /// `None` for a marker.
    pub function: Option<usize>,
    /// Of the stacks that end here.
    pub weights: [f64; 2],
    pub variances: [f64; 2],
}

pub(crate) struct Function {
    pub origin: Origin,
    pub author: Author,
    /// Whether the service's authors can change it, as they cannot their interpreter or libc.
    pub is_users: bool,
    /// The function that it is compared as. `None` if its cost counts as its caller's.
    pub stand_in: Option<usize>,
}

pub(super) fn add(sum: &mut [f64; 2], weights: [f64; 2]) {
    *sum = [sum[0] + weights[0], sum[1] + weights[1]];
}

impl<'a> Calls<'a> {
    /// Those of the wanted services, each with its number.
    pub fn of_services(
        sides: &'a Sides,
        is_wanted: Vec<bool>,
    ) -> impl Iterator<Item = (usize, Self)> {
        let empty = || (sides.slices.each_ref()).map(|slices| vec![Vec::new(); slices.len()]);
        let mut parts = Vec::from_iter(
            is_wanted
                .iter()
                .map(|&is_wanted| is_wanted.then(|| ([Vec::new(), Vec::new()], empty()))),
        );
        for (side, of_rows) in sides.roster.of_rows.iter().enumerate() {
            for (row, &service) in of_rows.iter().enumerate() {
                if let Some((rows, _)) = &mut parts[service]
                    && sides.row_weights[side][row] > 0.0
                {
                    rows[side].push((row as u32, sides.leaves[side][row] as u32));
                }
            }
            for (place, slice) in sides.slices[side].iter().enumerate() {
                for &(row, seconds) in &slice.rows {
                    let row = row as usize;
                    if let Some((_, slices)) = of_rows.get(row).and_then(|&it| parts[it].as_mut())
                        && sides.row_weights[side][row] > 0.0
                    {
                        slices[side][place].push((sides.leaves[side][row] as u32, seconds));
                    }
                }
            }
        }
        let (order, mut places) = (walking_order(&sides.tree), vec![0; sides.tree.len()]);
        parts
            .into_iter()
            .enumerate()
            .filter_map(move |(number, part)| {
                let (rows, slices) = part?;
                Some((number, Self::new(sides, rows, slices, &order, &mut places)))
            })
    }

    /// `rows` and `slices` still have the nodes of the whole tree. `places` is all zeros, before
    /// and after.
    fn new(
        sides: &'a Sides,
        mut rows: [Vec<(u32, u32)>; 2],
        mut slices: [Vec<Vec<(u32, f32)>>; 2],
        order: &[u32],
        places: &mut [u32],
    ) -> Self {
        let mut sources = vec![ROOT];
        for &(_, leaf) in rows.iter().flatten() {
            for node in sides.tree.ancestry(leaf as usize) {
                if std::mem::replace(&mut places[node], 1) != 0 {
                    break;
                }
                sources.push(node);
            }
        }
        sources.sort_unstable_by_key(|&node| order[node]);
        let (mut nodes, mut functions) = (vec![Node::default()], Vec::new());
        let mut numbers: HashMap<usize, usize> = HashMap::default();
        for &source in &sources[1..] {
            places[source] = nodes.len() as u32;
            let &Code {
                identity,
                origin,
                author,
                ..
            } = sides.code_at(source);
            let new = || {
                functions.push(Function {
                    origin,
                    author,
                    is_users: origin != Origin::System,
                    stand_in: Some(functions.len()),
                });
                functions.len() - 1
            };
            nodes.push(Node {
                source,
                parent: places[sides.tree.parent(source)] as usize,
                function: (origin != Origin::Marker)
                    .then(|| *numbers.entry(identity).or_insert_with(new)),
                ..Node::default()
            });
        }
        for place in (0..nodes.len()).rev() {
            nodes[place].end = nodes[place].end.max(place + 1);
            let Node { parent, end, .. } = nodes[place];
            nodes[parent].end = nodes[parent].end.max(end);
        }
        for (side, rows) in rows.iter_mut().enumerate() {
            for (row, node) in rows {
                *node = places[*node as usize];
                let (row, node) = (*row as usize, &mut nodes[*node as usize]);
                node.weights[side] += sides.row_weights[side][row];
                node.variances[side] += sides.thinned[side].variances.get(row).unwrap_or(&0.0);
            }
        }
        for (node, _) in slices.iter_mut().flatten().flatten() {
            *node = places[*node as usize];
        }
        sources.into_iter().for_each(|source| places[source] = 0);
        Self {
            sides,
            nodes,
            functions,
            rows,
            slices,
        }
    }

    pub fn all(&self) -> Stacks {
        vec![true; self.nodes.len()]
    }

    /// The stacks that pass through a chosen node.
    pub fn below(&self, is_chosen: impl Fn(&Node) -> bool) -> Stacks {
        let mut stacks = vec![false; self.nodes.len()];
        for (place, node) in self.nodes.iter().enumerate().skip(1) {
            stacks[place] = stacks[node.parent] || is_chosen(node);
        }
        stacks
    }

    pub fn weights(&self, stacks: &[bool]) -> [f64; 2] {
        let mut sum = [0.0; 2];
        for (node, _) in self.nodes.iter().zip(stacks).filter(|(_, is_in)| **is_in) {
            add(&mut sum, node.weights);
        }
        sum
    }

    /// The function that a node is compared as.
    pub fn compared(&self, node: &Node) -> Option<usize> {
        self.functions[node.function?].stand_in
    }

    /// For each node, the innermost function at or above it that `function_of` gives.
    pub fn innermost(&self, function_of: impl Fn(&Node) -> Option<usize>) -> Vec<Option<usize>> {
        let mut found = vec![None; self.nodes.len()];
        for (place, node) in self.nodes.iter().enumerate().skip(1) {
            found[place] = function_of(node).or(found[node.parent]);
        }
        found
    }

    /// For each node, the weights of those of `stacks` that pass through it.
    pub fn subtrees(&self, stacks: &[bool]) -> Vec<[f64; 2]> {
        let own = self.nodes.iter().zip(stacks);
        let mut totals =
            Vec::from_iter(own.map(|(it, &is_in)| if is_in { it.weights } else { [0.0; 2] }));
        for place in (1..totals.len()).rev() {
            let weights = totals[place];
            add(&mut totals[self.nodes[place].parent], weights);
        }
        totals
    }

    /// The name of a function, at its last call.
    pub fn name_of(&self, function: usize) -> Option<&str> {
        let node = self
            .nodes
            .iter()
            .rfind(|it| it.function == Some(function))?;
        Some(function_at(&self.sides.tree, node.source))
    }

    /// The calls of each function but those within another of it, each with its function and with
    /// the weights of those of `stacks` that pass through it.
    pub fn outermost(
        &self,
        stacks: &[bool],
        function_of: impl Fn(&Node) -> Option<usize>,
    ) -> Vec<(usize, usize, [f64; 2])> {
        let totals = self.subtrees(stacks);
        let mut covered_until = vec![0; self.functions.len()];
        let calls = self.nodes.iter().enumerate().filter_map(|(place, node)| {
            let function = function_of(node)?;
            (covered_until[function] <= place && totals[place] != [0.0; 2]).then(|| {
                covered_until[function] = node.end;
                (place, function, totals[place])
            })
        });
        calls.collect()
    }

    /// By function, the weights of those of `stacks` that hold it.
    pub fn totals(
        &self,
        stacks: &[bool],
        function_of: impl Fn(&Node) -> Option<usize>,
    ) -> Vec<[f64; 2]> {
        let mut totals = vec![[0.0; 2]; self.functions.len()];
        for (_, function, weights) in self.outermost(stacks, function_of) {
            add(&mut totals[function], weights);
        }
        totals
    }

    /// By function, the weights of those of `stacks` whose owner it is.
    pub fn sums_by(&self, stacks: &[bool], owners: &[Option<usize>]) -> Vec<[f64; 2]> {
        let mut sums = vec![[0.0; 2]; self.functions.len()];
        for ((node, owner), &is_in) in self.nodes.iter().zip(owners).zip(stacks) {
            if let Some(owner) = owner.filter(|_| is_in) {
                add(&mut sums[owner], node.weights);
            }
        }
        sums
    }
}

/// Each node's place in a depth-first walk.
fn walking_order(tree: &CallTree) -> Vec<u32> {
    let mut sizes = vec![1_u32; tree.len()];
    for node in (1..tree.len()).rev() {
        sizes[tree.parent(node)] += sizes[node];
    }
    let (mut order, mut next) = (vec![0; tree.len()], vec![1; tree.len()]);
    for node in 1..tree.len() {
        order[node] = next[tree.parent(node)];
        next[tree.parent(node)] += sizes[node];
        next[node] = order[node] + 1;
    }
    order
}
