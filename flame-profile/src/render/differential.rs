//! The flame graph of a comparison.

use std::io::{self, Write};

use super::svg::{self, Key, Look, Outline, Picture};
use super::{Options, layout, palette};
use crate::diff::{Basis, Comparison};

/// A smaller change is the rounding error of a sum.
const NO_CHANGE: f64 = 1e-12;

/// Draws both profiles of `comparison` in one graph.
///
/// Each stack is as wide as the larger of its two weights, so vanished stacks show as well as new
/// ones. A frame is coloured by the change of its whole subtree, or grey where that is noise.
pub fn differential(
    comparison: &Comparison,
    options: &Options,
    output: impl Write,
) -> io::Result<()> {
    let mut tree = &comparison.tree;
    let mut own = comparison.weights.each_ref().map(Vec::as_slice);
    let reversed = options.reverse.then(|| tree.reversed(own));
    if let Some((reversed_tree, weights)) = &reversed {
        (tree, own) = (reversed_tree, weights.each_ref().map(Vec::as_slice));
    }
    let larger: Vec<f64> = own[0].iter().zip(own[1]).map(|(a, b)| a.max(*b)).collect();
    let cells = layout::cells(tree, &tree.subtree_weights(&larger), options);
    let [before, after] = own.map(|side| tree.subtree_weights(side));

    let noise = comparison.noise(cells.len());
    let real_change = |node: usize| {
        let delta = after[node] - before[node];
        let is_real = noise.is_none_or(|noise| noise.is_exceeded(before[node], after[node]));
        (is_real && delta.abs() > NO_CHANGE).then_some(delta)
    };
    let largest = (cells.iter().filter_map(|cell| real_change(cell.node)))
        .fold(0.0, |largest, delta| delta.abs().max(largest));

    let basis = comparison.basis();
    let look = |node: usize| {
        let (before, after) = (before[node], after[node]);
        let change = real_change(node);
        let (outline, verdict) = match (change, before, after) {
            (None, ..) if noise.is_some() => (None, ", within noise"),
            (Some(_), 0.0, _) => (Some(Outline::Solid), ", new"),
            (Some(_), _, 0.0) => (Some(Outline::Dashed), ", vanished"),
            _ => (None, ""),
        };
        Look {
            fill: change.map_or(palette::UNCHANGED, |delta| {
                palette::of_change(delta / largest)
            }),
            outline,
            facts: format!("{}{verdict}", movement(basis, [before, after])),
        }
    };
    let summary = match basis {
        Basis::Cores => movement(basis, comparison.totals()),
        Basis::Share => "Shares of each profile's total".into(),
    };
    let picture = Picture {
        title: "Differential flame graph",
        summary: format!("{summary}. A stack is as wide as the larger of before and after."),
        legend: legend(noise.is_some()),
        tree,
        cells: &cells,
        look: &look,
    };
    svg::write(&picture, options, output)
}

fn movement(basis: Basis, [before, after]: [f64; 2]) -> String {
    let delta = basis.describe_change(after - before);
    format!(
        "{} → {}, {delta}",
        basis.describe(before),
        basis.describe(after)
    )
}

fn legend(knows_noise: bool) -> Vec<Key> {
    let (grew, fell) = (palette::of_change(0.7), palette::of_change(-0.7));
    let grey = if knows_noise {
        "within noise"
    } else {
        "unchanged"
    };
    let keys = [
        ("grew", grew, None),
        ("new", grew, Some(Outline::Solid)),
        ("fell", fell, None),
        ("vanished", fell, Some(Outline::Dashed)),
        (grey, palette::UNCHANGED, None),
    ];
    keys.map(|(label, fill, outline)| Key {
        label,
        fill,
        outline,
    })
    .into()
}
