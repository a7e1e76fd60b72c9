//! The spans of time over which the watcher compares, and the least that it reports.

use flame_profile::Measure;

/// In blocks: the usual time, a gap in which the change may have begun, and the recent time.
pub(super) const BLOCKS: usize = 20 + GAP + RECENT;
pub(super) const FEWEST_USUAL: usize = 16;
pub(super) const GAP: usize = 2;
pub(super) const RECENT: usize = 8;

/// The slices of a block, when its time is read from the history.
pub(super) const SLICES: usize = 3;

/// A function with a smaller share of its service does not usually run.
pub(super) const NEXT_TO_NONE: f64 = 0.02;

const BLOCK_WINDOWS: [usize; 2] = [3, 18];

/// How coarsely time is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scale {
    /// The windows of a block.
    pub block: usize,
    /// The length of a window, in nanoseconds.
    pub window: i64,
}

impl Scale {
    /// The first is quick. The second has the samples for a small service or a slow rollout.
    pub fn all(window: i64) -> [Self; 2] {
        BLOCK_WINDOWS.map(|block| Self { block, window })
    }

    pub fn is_slow(self) -> bool {
        self.block == BLOCK_WINDOWS[1]
    }

    /// How far back the slow one looks.
    pub fn longest_comparison(self) -> i64 {
        Self::all(self.window)[1].blocks(BLOCKS)
    }

    /// The length of so many blocks.
    pub fn blocks(self, count: usize) -> i64 {
        self.window * (self.block * count) as i64
    }

    pub fn slice(self) -> i64 {
        self.blocks(1) / SLICES as i64
    }
}

/// In cores, threads waiting or gigabytes.
pub(super) fn least_excess(measure: Measure) -> f64 {
    match measure {
        Measure::Cpu => 0.02,
        Measure::Waits => 0.2,
        Measure::Memory => 0.032,
    }
}
