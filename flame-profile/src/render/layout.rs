//! Where each frame goes.

use super::{FrameWidth, MIN_WIDTH, Options};
use crate::tree::{CallTree, ROOT};

pub(super) const MARGIN: f64 = 12.0;
const DEFAULT_WIDTH: u32 = 1200;

/// A frame's place, across in fractions of the whole.
pub(super) struct Cell {
    pub node: usize,
    pub depth: usize,
    pub start: f64,
    pub share: f64,
}

pub(super) fn picture_width(options: &Options) -> f64 {
    options.width.unwrap_or(DEFAULT_WIDTH).max(MIN_WIDTH).into()
}

/// The frames that are wide enough to draw, parents first. `widths` includes each node's callees.
pub(super) fn cells(tree: &CallTree, widths: &[f64], options: &Options) -> Vec<Cell> {
    let least_share = match options.min_frame_width {
        FrameWidth::Pixels(pixels) => pixels / (picture_width(options) - 2.0 * MARGIN),
        FrameWidth::Percent(percent) => percent / 100.0,
    };
    let mut cells = Vec::new();
    // Where the next frame starts at each depth on the way to the node at hand.
    let mut next_start = vec![0.0];
    for visit in tree.walk() {
        let share = widths[visit.node] / widths[ROOT];
        let start = next_start[visit.depth];
        next_start.truncate(visit.depth);
        next_start.extend([start + share, start]);
        if share > 0.0 && (share >= least_share || visit.node == ROOT) {
            cells.push(Cell {
                node: visit.node,
                depth: visit.depth,
                start,
                share,
            });
        }
    }
    cells
}
