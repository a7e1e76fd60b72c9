//! The flame graph of two profiles.
//!
//! Each stack is as wide as the larger of its two weights, so vanished stacks show as well as new
//! ones. A frame is coloured by the change of its whole subtree, or grey where that is noise
//! and lilac where its cost only moved.

use super::arrange::{self, Panel};
use super::picture::{self, Appearance, Key, Outline, Picture, amount};
use super::samples::{self, Sample};
use super::{Color, Options, PictureError};
use flame_analysis::Basis;
use flame_analysis::diff::{Comparison, Mark};
use flame_profile::{Profile, View};

/// A smaller change, beside the weights, is the rounding error of a sum.
const NO_CHANGE: f64 = 1e-12;

const UNCHANGED: Color = Color([0xe3, 0xe5, 0xe8]);
const MOVED: Color = Color([0xdd, 0xd3, 0xee]);
// Red-green colour blindness leaves orange and blue distinct.
const GROWTH: [Color; 2] = [Color([0xfe, 0xdf, 0xb8]), Color([0xf5, 0x7c, 0x2f])];
const FALL: [Color; 2] = [Color([0xc6, 0xe0, 0xfa]), Color([0x55, 0x9f, 0xe8])];

impl<'a> Picture<'a> {
    /// The differential graph of `comparison`. It has no order of time, and is never a chart.
    pub fn of_comparison(
        comparison: &Comparison,
        options: &'a Options,
    ) -> Result<Self, PictureError> {
        let [before, after] = comparison.weights();
        let samples: Vec<_> = (0..comparison.tree().len())
            .map(|node| Sample {
                node,
                values: [before[node], after[node]].map(|weight| weight.max(0.0)),
            })
            .filter(|sample| sample.values != [0.0; 2])
            .collect();
        let as_graph = Options {
            chart: false,
            ..options.clone()
        };
        let panels = arrange::panels(comparison.tree(), &samples, &as_graph)?;
        let marks = |panel: &Panel<'_, 2>| {
            let shown: Vec<usize> = panel.cells.iter().map(|cell| cell.node).collect();
            let ends = match &panel.ends {
                Some(ends) => ends,
                None => &(0..panel.tree.len()).map(Some).collect(),
            };
            comparison.marks(&panel.tree, ends, &shown)
        };
        let marks = Vec::from_iter(panels.iter().map(marks));

        let basis = comparison.basis();
        let describe = |value| basis.describe(value);
        let mut picture = draw(
            &panels,
            &marks,
            comparison.has_sample_counts(),
            &describe,
            options,
        );
        picture.title = picture::title(Some("differential"), &as_graph);
        if basis == Basis::Share && options.base.is_empty() && options.sandwich.is_none() {
            picture.summary = summary("Shares of each profile's total", options);
        }
        Ok(picture)
    }

    /// The differential graph of [`Profile::before_and_after`], if `profile` has those columns.
    /// Their numbers may have been scaled, so nothing is taken for noise.
    pub fn of_columns(
        profile: &Profile,
        view: &View,
        options: &'a Options,
    ) -> Option<Result<Self, PictureError>> {
        let columns = profile.before_and_after()?;
        let metric = &profile.metrics()[columns[0]];
        let (tree, samples) = samples::of(profile, view, columns, options);
        Some(arrange::panels(&tree, &samples, options).map(|panels| {
            let describe = |value| amount(metric, value, options);
            let mut picture = draw(&panels, &[], false, &describe, options);
            picture.warn_of_negative_weights(profile, &columns);
            picture
        }))
    }
}

/// `marks` are by panel and node. Without any, every change is real.
fn draw<'a>(
    panels: &[Panel<'_, 2>],
    marks: &[Vec<Mark>],
    knows_noise: bool,
    describe: &dyn Fn(f64) -> String,
    options: &'a Options,
) -> Picture<'a> {
    let sides = |[a, b]: [f64; 2]| if options.negate { [b, a] } else { [a, b] };
    let movement = |[before, after]: [f64; 2]| {
        let delta = change([before, after]).unwrap_or(0.0);
        let sign = if delta < 0.0 { '-' } else { '+' };
        let [before, after, delta] = [before, after, delta.abs()].map(describe);
        format!("{before} → {after}, {sign}{delta}")
    };
    let cells = panels.iter().enumerate().flat_map(|(index, panel)| {
        panel.cells.iter().map(move |cell| {
            let mark = marks.get(index).map_or(Mark::Changed, |it| it[cell.node]);
            let change = change(sides(cell.values)).filter(|_| mark == Mark::Changed);
            (panel, cell, mark == Mark::Moved, change)
        })
    });
    let changes = cells.clone().filter_map(|(.., change)| change);
    let largest = changes.fold(0.0, |largest, change| change.abs().max(largest));

    let has_moves = cells.clone().any(|(_, _, has_moved, _)| has_moved);
    let frames = cells.map(|(panel, cell, has_moved, change)| {
        let (outline, verdict) = match (change, sides(cell.values)) {
            _ if has_moved => (None, ", moved"),
            (None, _) if knows_noise => (None, ", within noise"),
            (Some(_), [0.0, _]) => (Some(Outline::Solid), ", new"),
            (Some(_), [_, 0.0]) => (Some(Outline::Dashed), ", vanished"),
            _ => (None, ""),
        };
        let look = Appearance {
            fill: match change {
                Some(change) => color(change / largest),
                None if has_moved => MOVED,
                None => UNCHANGED,
            },
            outline,
            facts: movement(sides(cell.values)) + verdict,
        };
        panel.frame(cell, look)
    });
    let totals = panels[0].cells.first().map_or([0.0; 2], |root| root.values);
    Picture {
        options,
        title: picture::title(Some("differential"), options),
        summary: summary(&movement(sides(totals)), options),
        legend: legend(knows_noise, has_moves),
        frames: frames.collect(),
        has_palette: false,
        warnings: Vec::new(),
    }
}

fn change([before, after]: [f64; 2]) -> Option<f64> {
    Some(after - before).filter(|delta| delta.abs() > NO_CHANGE * before.max(after))
}

/// `change` is from -1 to 1.
fn color(change: f64) -> Color {
    let [faint, full] = if change > 0.0 { GROWTH } else { FALL };
    faint.towards(full, [change.abs().sqrt(); 3])
}

fn summary(totals: &str, options: &Options) -> String {
    let aid = picture::reading_aid(options);
    format!("{totals}{aid}. A stack is as wide as the larger of before and after.")
}

fn legend(knows_noise: bool, has_moves: bool) -> Vec<Key> {
    let (grew, fell) = (color(0.7), color(-0.7));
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
        (grey, UNCHANGED, None),
    ];
    let keys = keys
        .into_iter()
        .chain(has_moves.then_some(("moved", MOVED, None)));
    keys.map(|(label, fill, outline)| Key {
        label,
        fill,
        outline,
    })
    .collect()
}
