//! Reading and comparing stacks from their leaves, without walking each deep one to its end.

use std::cmp::Ordering;

use flame_profile::tree::CallTree;

/// Most stacks differ within so many frames, and walking those is quicker than a search.
const WALKED: usize = 64;
/// A prime. Different runs of frames share a hash with a chance of their length in this.
const MODULUS: u64 = (1 << 61) - 1;
const BASE: u64 = 0x0f3a_95c1_7d24_e86b;

/// A node and its nearest callers, `length` frames in all.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub leaf: usize,
    pub length: usize,
}

pub(super) struct Callers<'a> {
    tree: &'a CallTree,
    links: Vec<Link>,
    /// Of [`BASE`], up to the greatest depth.
    powers: Vec<u64>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    depth: u32,
    /// A caller further up, placed so that any caller is a logarithmic number of steps away.
    jump: u32,
    /// Of the frames from the root on, as a polynomial.
    hash: u64,
}

impl<'a> Callers<'a> {
    pub fn new(tree: &'a CallTree) -> Self {
        let mut callers = Self {
            tree,
            links: vec![Link::default()],
            powers: vec![1],
        };
        for node in 1..tree.len() {
            let parent = callers.links[tree.parent(node)];
            let near = callers.links[parent.jump as usize];
            let far = callers.links[near.jump as usize];
            let doubles = parent.depth - near.depth == near.depth - far.depth;
            callers.links.push(Link {
                depth: parent.depth + 1,
                jump: if doubles {
                    near.jump
                } else {
                    tree.parent(node) as u32
                },
                hash: (product(parent.hash, BASE) + callers.key(node)) % MODULUS,
            });
            if callers.powers.len() == callers.depth(node) {
                callers
                    .powers
                    .push(product(callers.powers[parent.depth as usize], BASE));
            }
        }
        callers
    }

    /// From `leaf` up to, but not including, its caller `end`.
    pub fn run(&self, leaf: usize, end: usize) -> Run {
        let length = self.depth(leaf) - self.depth(end);
        Run { leaf, length }
    }

    /// The caller that is `steps` above `node`.
    pub fn above(&self, mut node: usize, steps: usize) -> usize {
        let wanted = self.depth(node) - steps;
        while self.depth(node) > wanted {
            let jump = self.links[node].jump as usize;
            node = if self.depth(jump) >= wanted {
                jump
            } else {
                self.tree.parent(node)
            };
        }
        node
    }

    /// The same for nodes that merge.
    pub fn key(&self, node: usize) -> u64 {
        (self.tree.name_index(node) as u64) << 1 | u64::from(self.tree.call(node).waits)
    }

    /// As words are ordered, with the leaf as the first letter.
    pub fn compare(&self, a: Run, b: Run) -> Ordering {
        let both = a.length.min(b.length);
        let (mut left, mut right, mut shared) = (a.leaf, b.leaf, 0);
        while shared < both && left != right && self.key(left) == self.key(right) {
            let step = match shared {
                ..WALKED => 1,
                _ => self.shared_frames(left, right, both - shared),
            };
            (left, right) = (self.above(left, step), self.above(right, step));
            shared += step;
        }
        match shared == both || left == right {
            true => a.length.cmp(&b.length),
            false => self.key(left).cmp(&self.key(right)),
        }
    }

    /// From 1, which the caller has seen, to `most`.
    fn shared_frames(&self, left: usize, right: usize, most: usize) -> usize {
        let (mut known, mut too_many) = (1, most + 1);
        while too_many - known > 1 {
            let length = known.midpoint(too_many);
            match self.hash(left, length) == self.hash(right, length) {
                true => known = length,
                false => too_many = length,
            }
        }
        known
    }

    fn hash(&self, leaf: usize, length: usize) -> u64 {
        let outer = self.links[self.above(leaf, length)].hash;
        (self.links[leaf].hash + MODULUS - product(outer, self.powers[length])) % MODULUS
    }

    fn depth(&self, node: usize) -> usize {
        self.links[node].depth as usize
    }
}

fn product(a: u64, b: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(MODULUS)) as u64
}
