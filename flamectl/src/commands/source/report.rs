//! A function's lines, for people and for scripts.

use std::collections::BTreeSet;
use std::io::{self, Write};

use flame_analysis::Basis;
use flame_profile::lines::{Listing, Weight};
use flame_profile::{Metric, printable};
use flame_render::viewer::SourceText;
use serde_json::{Value, json};

use crate::terminal::percent;

/// What the weights are in.
#[derive(Clone, Copy)]
pub enum Scale<'a> {
    /// With the profile's total.
    Of(&'a Metric, f64),
    Compared(Basis),
}

impl Scale<'_> {
    fn headings(self) -> Vec<String> {
        let headings: &[&str] = match self {
            Self::Of(..) => &["SELF", "TOTAL", "SHARE"],
            Self::Compared(_) => &["BEFORE", "AFTER", "CHANGE"],
        };
        headings.iter().map(|&it| it.into()).collect()
    }

    /// The unit is in the heading.
    fn cells(self, weights: &[Weight]) -> Vec<String> {
        let bare = |text: String| {
            text.trim_end_matches(" samples")
                .trim_end_matches(" sample")
                .trim_end_matches(" cores")
                .into()
        };
        let cells = match self {
            Self::Of(metric, whole) => {
                let Weight { own, total } = weights[0];
                let own = if own == 0.0 {
                    String::new()
                } else {
                    metric.describe(own)
                };
                [
                    own,
                    metric.describe(total),
                    format!("{:.1}%", percent(total, whole)),
                ]
            }
            Self::Compared(basis) => {
                let [before, after] = [weights[0].total, weights[1].total];
                [
                    basis.describe(before),
                    basis.describe(after),
                    basis.describe_change(after - before),
                ]
            }
        };
        cells.into_iter().map(bare).collect()
    }

    fn summary(self, weights: &[Weight]) -> String {
        match self {
            Self::Of(metric, whole) => format!(
                "{} with its callees, {:.1}% of all",
                metric.describe(weights[0].total),
                percent(weights[0].total, whole)
            ),
            Self::Compared(basis) => format!(
                "{} with its callees",
                basis.describe_pair(weights[0].total, weights[1].total)
            ),
        }
    }

    fn as_json(self, weights: &[Weight], mut object: Value) -> Value {
        match self {
            Self::Of(..) => {
                [object["self"], object["total"]] =
                    [weights[0].own, weights[0].total].map(Value::from)
            }
            Self::Compared(basis) => {
                for (side, weight) in ["before", "after"].into_iter().zip(weights) {
                    let [own, total] = [weight.own, weight.total].map(|it| basis.for_scripts(it));
                    object[side] = json!({ "self": own, "total": total });
                }
                object["delta"] = basis
                    .for_scripts(weights[1].total - weights[0].total)
                    .into();
            }
        }
        object
    }
}

pub fn write(
    listing: &Listing,
    text: &SourceText,
    scale: Scale<'_>,
    output: &mut dyn Write,
) -> io::Result<()> {
    writeln!(
        output,
        "{}: {}",
        listing.function,
        scale.summary(&listing.weights)
    )?;
    writeln!(
        output,
        "{}",
        text.from.as_deref().unwrap_or(&printable(&listing.path))
    )?;
    let mut rows = vec![([scale.headings(), vec!["LINE".into()]].concat(), "")];
    let mut next = None;
    for line in numbers(listing, text) {
        if next.is_some_and(|next| line > next) && !text.lines.is_empty() {
            rows.push((["", "", "", "…"].map(String::from).into(), ""));
        }
        next = (line > 0).then(|| line.saturating_add(1));
        let mut cells =
            (listing.lines.get(&line)).map_or(vec![String::new(); 3], |it| scale.cells(it));
        cells.push(if line == 0 {
            "?".into()
        } else {
            line.to_string()
        });
        rows.push((cells, text.lines.get(&line).map_or("", String::as_str)));
    }
    let widths = [0, 1, 2, 3].map(|column| {
        rows.iter()
            .map(|it| it.0[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    for (cells, code) in &rows {
        let cells = String::from_iter(
            cells
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("{cell:>width$}  ")),
        );
        writeln!(output, "{}", (cells + code).trim_end())?;
    }
    Ok(())
}

pub fn as_json(found: &[(&Listing, SourceText)], scale: Scale<'_>) -> Value {
    let functions = found.iter().map(|(listing, text)| {
        let idle = vec![Weight::default(); listing.weights.len()];
        let lines = numbers(listing, text).into_iter().map(|line| {
            let object =
                json!({ "line": (line > 0).then_some(line), "text": text.lines.get(&line) });
            scale.as_json(listing.lines.get(&line).unwrap_or(&idle), object)
        });
        let object = json!({
            "function": listing.function,
            "path": listing.path,
            "read_from": text.from,
            "start_line": listing.start_line,
            "notes": text.notes,
            "lines": lines.collect::<Value>(),
        });
        scale.as_json(&listing.weights, object)
    });
    let mut report = json!({ "functions": functions.collect::<Value>() });
    match scale {
        Scale::Of(metric, whole) => {
            [report["metric"], report["total"]] = [metric.shown_name().into(), whole.into()]
        }
        Scale::Compared(basis) => report["unit"] = basis.unit().into(),
    }
    report
}

fn numbers(listing: &Listing, text: &SourceText) -> BTreeSet<u32> {
    listing
        .lines
        .keys()
        .chain(text.lines.keys())
        .copied()
        .collect()
}
