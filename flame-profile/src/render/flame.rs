//! The flame graph of one profile.

use std::io::{self, Write};

use super::svg::{self, Key, Look, Picture};
use super::{Options, layout, palette};
use crate::tree::{CallTree, ROOT};
use crate::{FrameKind, Metric, Profile, View};

const KINDS: [(FrameKind, &str); 4] = [
    (FrameKind::Native, "native"),
    (FrameKind::Kernel, "kernel"),
    (FrameKind::Jit, "JIT"),
    (FrameKind::Interpreted, "interpreted"),
];

/// Draws `profile`, coloured by the kind of code.
pub fn flame_graph(
    profile: &Profile,
    view: &View,
    options: &Options,
    output: impl Write,
) -> io::Result<()> {
    let (mut tree, mut own) = CallTree::of(profile, view);
    if options.reverse {
        (tree, [own]) = tree.reversed([&own]);
    }
    let weights = tree.subtree_weights(&own);
    let cells = layout::cells(&tree, &weights, options);
    let metric = &profile.metrics()[view.metric];

    let legend = KINDS
        .into_iter()
        .filter(|&(kind, _)| cells.iter().any(|cell| tree.kind(cell.node) == kind))
        .map(|(kind, label)| Key {
            label,
            fill: palette::of_kind(kind, 0.6),
            outline: None,
        })
        .collect();
    let look = |node: usize| Look {
        fill: palette::of_kind(tree.kind(node), palette::shade_of(tree.name(node))),
        outline: None,
        facts: format!(
            "{}, {:.2}%",
            metric.describe(weights[node]),
            100.0 * weights[node] / weights[ROOT]
        ),
    };
    let picture = Picture {
        title: "Flame graph",
        summary: summary(profile, metric.describe(weights[ROOT])),
        legend,
        tree: &tree,
        cells: &cells,
        look: &look,
    };
    svg::write(&picture, options, output)
}

fn summary(profile: &Profile, total: String) -> String {
    let Some(duration) = profile.duration.filter(|duration| !duration.is_zero()) else {
        return total;
    };
    let nanoseconds = duration.as_nanos() as f64;
    let mut summary = format!("{total} in {}", Metric::time().describe(nanoseconds));
    if let Some(time) = profile.metric_index(Metric::TIME) {
        summary += &format!(", {:.3} cores", profile.total(time) / nanoseconds);
    }
    summary
}
