//! The first pass of [thinning](flame_profile::thin), which ClickHouse makes as it sums.
//!
//! Heavy stacks are summed as they are. The other rows of one group, slice and leaf are dealt into
//! a few *pools*, and one row of each, drawn in proportion to its samples, takes the whole pool's.
//! Which stacks count as heavy, and how many pools a leaf gets, decide only how precise that is.

use std::{cmp::Reverse, collections::BTreeSet};

use foldhash::HashMap;

use crate::fleet::{sql, tables::SAMPLED_TIME};

/// A pool's id has its number in so many high bits, above its leaf.
const NUMBER_BITS: u32 = 12;
/// So many leaves can have more than one pool.
const MOST_LEAVES: usize = 1024;
/// Stands for every leaf, where pools mix them.
const ANY_LEAF: u64 = 0x5_bd1e_995b_d1e9;

/// A stack among a few of the windows.
pub struct Sighting {
    pub stack: u64,
    pub leaf: u64,
    pub samples: u64,
}

/// Samples outside the heavy stacks, by what [`leaf_of`] gives.
pub type ByLeaf = HashMap<u64, u64>;

pub struct Pools {
    heavy: BTreeSet<u64>,
    counts: Counts,
}

/// Of the pools in each group and slice. Each is a power of two.
enum Counts {
    /// Other leaves have one.
    ByLeaf(Vec<(u64, u64)>),
    ForAllLeaves(u64),
}

impl Pools {
    /// With so many `heavy` stacks, and about so many `pools` in a slice beyond one for each leaf.
    /// The heaviest of the sightings is the first.
    pub fn by_leaf(seen: &[Sighting], heavy: usize, pools: usize) -> Self {
        let (heavy, light) = split(seen, heavy);
        let mut by_leaf = ByLeaf::default();
        for it in light {
            *by_leaf.entry(it.leaf >> NUMBER_BITS).or_default() += it.samples;
        }
        let counts = Counts::ByLeaf(Vec::new());
        Self { heavy, counts }.dealt_by(&by_leaf, pools)
    }

    /// With so many `pools` for each group and slice, whatever their leaves.
    pub fn of_all_leaves(seen: &[Sighting], heavy: usize, pools: usize) -> Self {
        Self {
            heavy: split(seen, heavy).0,
            counts: Counts::ForAllLeaves(count_near(pools as f64)),
        }
    }

    /// The same heavy stacks, and pools in proportion to these samples.
    pub fn dealt_by(self, samples: &ByLeaf, pools: usize) -> Self {
        let a_sample = pools as f64 / samples.values().sum::<u64>() as f64;
        let mut leaves = Vec::from_iter(samples.iter().map(|(&leaf, &it)| (Reverse(it), leaf)));
        leaves.sort_unstable();
        let counts = (leaves.into_iter().take(MOST_LEAVES))
            .map(|(Reverse(samples), leaf)| (leaf, count_near(samples as f64 * a_sample)));
        let counts = Counts::ByLeaf(counts.filter(|&(_, count)| count > 1).collect());
        Self { counts, ..self }
    }

    /// In SQL, the id of a heavy stack or else that of the row's pool. `chance` is a hash of the row.
    pub fn id(&self, stack: &str, leaf: &str, chance: &str) -> String {
        let own = format!("bitShiftRight({leaf}, {NUMBER_BITS})");
        let (leaf, mask) = match &self.counts {
            Counts::ForAllLeaves(count) => (ANY_LEAF.to_string(), (count - 1).to_string()),
            Counts::ByLeaf(counts) if counts.is_empty() => (own, "0".into()),
            Counts::ByLeaf(counts) => {
                let (leaves, masks): (Vec<_>, Vec<_>) =
                    counts.iter().map(|&(leaf, it)| (leaf, it - 1)).unzip();
                let mask = format!("transform({own}, {leaves:?}, {masks:?}, 0)");
                (own, mask)
            }
        };
        let (heavy, shift) = (sql::set(self.heavy.iter().copied()), 64 - NUMBER_BITS);
        format!(
            "if({stack} IN {heavy}, {stack}, \
             bitOr({leaf}, bitShiftLeft(bitAnd({chance}, {mask}), {shift})))"
        )
    }
}

/// In SQL, the stack that is drawn from a pool. The row that is first to arrive, if each comes at
/// the rate of its samples, is one in proportion to those. It uses the other half of `chance`.
pub fn drawn(stack: &str, samples: &str, chance: &str) -> String {
    format!("argMax({stack}, log((bitShiftRight({chance}, 32) + 0.5) / 4294967296) / {samples})")
}

/// What the pools of one leaf share.
pub fn leaf_of(pool: u64) -> u64 {
    pool & (u64::MAX >> NUMBER_BITS)
}

/// One sample says nothing of how heavy a stack is.
fn split(seen: &[Sighting], most: usize) -> (BTreeSet<u64>, &[Sighting]) {
    let (heavy, light) = seen.split_at(seen.partition_point(|it| it.samples > 1).min(most));
    let heavy = heavy.iter().map(|it| it.stack).chain([SAMPLED_TIME]);
    (heavy.collect(), light)
}

fn count_near(pools: f64) -> u64 {
    1 << pools.log2().round().clamp(0.0, NUMBER_BITS.into()) as u32
}
