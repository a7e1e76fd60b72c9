//! The flame graph of one profile.

use super::palette::Painter;
use super::picture::{self, Appearance, Picture, amount};
use super::xml::push_decimals;
use super::{Options, Palette, PictureError, Shading, arrange, samples};
use flame_profile::{Metric, Profile, Unit, View};

/// The columns that count allocations: ours, and those of pprof's heap profiles.
const ALLOCATION_COUNTS: [&str; 3] = ["allocations", "alloc_objects", "inuse_objects"];

impl<'a> Picture<'a> {
    /// The flame graph of one column of `profile`.
    pub fn of(profile: &Profile, view: &View, options: &'a Options) -> Result<Self, PictureError> {
        let metric = &profile.metrics()[view.metric];
        let (tree, samples) = samples::of(profile, view, [view.metric], options);
        let panels = arrange::panels(&tree, &samples, options)?;

        let mut totals = Totals::default();
        for sample in &samples {
            totals.all += sample.values[0];
            if tree.call(sample.node).waits {
                totals.waiting += sample.values[0];
            }
        }
        totals.drawn = panels[0].cells.first().map_or(0.0, |root| root.values[0]);
        // The point of a sandwich is the function's part in the whole.
        let whole = match (&options.sandwich, options.total) {
            (Some(_), None) => totals.all,
            _ => options.whole(totals.drawn)?,
        };

        let is_memory = metric.unit == Unit::Bytes || ALLOCATION_COUNTS.contains(&&*metric.name);
        let usual = if is_memory {
            Palette::Mem
        } else {
            Palette::Kind
        };
        let palette = options.style.palette.unwrap_or(usual);
        // Where everything waits there is nothing to tell apart, and a chosen palette is meant.
        let marks_waiting = palette == Palette::Kind || totals.waiting < totals.all;
        let mut painter = Painter::new(palette, marks_waiting, &options.style);
        let mut frames = Vec::with_capacity(panels[0].cells.len());
        for panel in &panels {
            for cell in &panel.cells {
                let mut facts = amount(metric, cell.values[0], options) + ", ";
                push_decimals(&mut facts, 100.0 * cell.values[0] / whole, 2);
                facts.push('%');
                if panel.tree.call(cell.node).waits {
                    facts.push_str(", waiting");
                }
                let look = Appearance {
                    fill: painter.fill(&panel.tree, cell.node, cell.share),
                    outline: None,
                    facts,
                };
                frames.push(panel.frame(cell, look));
            }
        }

        let adjective = match totals.waiting {
            0.0 => None,
            waiting if waiting < totals.all => Some("wall-clock"),
            _ => Some("off-CPU"),
        };
        let mut picture = Self {
            options,
            title: picture::title(adjective, options),
            summary: summary(profile, metric, &totals, options) + picture::reading_aid(options),
            legend: painter.legend(),
            frames,
            has_palette: options.style.shading != Shading::Width,
            warnings: Vec::new(),
        };
        picture.warn_of_negative_weights(profile, &[view.metric]);
        Ok(picture)
    }
}

#[derive(Default)]
struct Totals {
    all: f64,
    waiting: f64,
    /// What a base or a sandwich leaves.
    drawn: f64,
}

fn summary(profile: &Profile, metric: &Metric, totals: &Totals, options: &Options) -> String {
    let percent = |part: f64| format!("{:.2}%", 100.0 * part / totals.all);
    let mut summary = amount(metric, totals.all, options);
    if !options.base.is_empty() || options.sandwich.is_some() {
        let drawn = amount(metric, totals.drawn, options);
        if totals.all > 0.0 {
            summary = format!("{drawn}, {} of {summary}", percent(totals.drawn));
        }
    }
    // The unit alone does not tell bytes that were allocated from bytes that leaked.
    if metric.unit == Unit::Bytes && metric.name != "bytes" {
        summary = format!("{}: {summary}", metric.name);
    } else if metric.unit == Unit::UNSTATED && options.count_name.is_none() {
        summary = format!("Weight: {summary}");
    }
    if let Some(duration) = profile.duration.filter(|duration| !duration.is_zero()) {
        let nanoseconds = duration.as_nanos() as f64;
        summary += &format!(" in {}", Metric::time().describe(nanoseconds));
    }
    if let Some(cores) = profile.cores().filter(|_| totals.waiting < totals.all) {
        summary += &format!(", {cores:.3} cores");
    }
    if 0.0 < totals.waiting && totals.waiting < totals.all {
        summary += &format!(", {} of it waiting", percent(totals.waiting));
    }
    summary
}
