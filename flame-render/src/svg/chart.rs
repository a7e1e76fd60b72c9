//! Where each frame of a flame chart goes: samples stay in order, and only neighbours merge.

use super::layout::{Cell, add};
use super::samples::{self, Sample};
use super::{Options, PictureError};
use flame_profile::tree::{CallTree, ROOT};

/// The frames that are wide enough to draw, each before its callees.
pub(super) fn cells<const N: usize>(
    tree: &CallTree,
    samples: &[Sample<N>],
    options: &Options,
) -> Result<Vec<Cell<N>>, PictureError> {
    let weight: f64 = samples.iter().map(|it| samples::width(&it.values)).sum();
    if weight == 0.0 {
        return Ok(Vec::new());
    }
    let mut chart = Chart {
        cells: Vec::new(),
        open: Vec::new(),
        position: 0.0,
        whole: options.whole(weight)?,
        least_share: options.least_share(),
    };
    chart.enter(ROOT);
    let mut entered = Vec::new();
    for sample in samples.iter().filter(|it| samples::width(&it.values) > 0.0) {
        // Callees have higher numbers than their callers, so the higher of two nodes is not shared.
        let mut node = sample.node;
        while node != chart.innermost() {
            if node > chart.innermost() {
                entered.push(node);
                node = tree.parent(node);
            } else {
                chart.return_to(chart.open.len() - 2);
            }
        }
        while let Some(node) = entered.pop() {
            chart.enter(node);
        }
        let width = samples::width(&sample.values);
        chart.charge(sample.values, width / chart.whole);
        chart.position += width;
    }
    chart.return_to(0);
    Ok(chart.cells)
}

struct Chart<const N: usize> {
    cells: Vec<Cell<N>>,
    /// The cells of the calls under way, from the root on.
    open: Vec<usize>,
    /// The weight so far.
    position: f64,
    whole: f64,
    least_share: f64,
}

impl<const N: usize> Chart<N> {
    fn innermost(&self) -> usize {
        self.cells[self.open[self.open.len() - 1]].node
    }

    fn enter(&mut self, node: usize) {
        self.cells.push(Cell {
            node,
            depth: self.open.len(),
            start: self.position / self.whole,
            share: 0.0,
            values: [0.0; N],
        });
        self.open.push(self.cells.len() - 1);
    }

    /// Adds to the innermost call, which passes it on when it returns.
    fn charge(&mut self, values: [f64; N], share: f64) {
        let cell = &mut self.cells[self.open[self.open.len() - 1]];
        add(&mut cell.values, values);
        cell.share += share;
    }

    fn return_to(&mut self, depth: usize) {
        while self.open.len() > depth + 1
            && let Some(ended) = self.open.pop()
        {
            let Cell { values, share, .. } = self.cells[ended];
            self.charge(values, share);
            if share < self.least_share {
                self.cells.truncate(ended);
            }
        }
    }
}
