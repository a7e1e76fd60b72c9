//! Verdicts for people, for scripts and above a picture.

mod remedy;

use std::io::{self, Write};

use flame_analysis::Basis;
use flame_analysis::diff::Comparison;
use flame_analysis::verdict::{Kind, Verdict};
use flame_profile::{Metric, Unit};
use flame_render::svg::Options;
use serde_json::{Value, json};

use crate::time::{Clock, Range};

/// Longer names push their sentences to the right.
const WIDEST_SERVICE: usize = 32;

pub const NO_CHANGE: &str = "No service changed beyond noise";

/// A line for each, and below it where its function is called and how to get its name.
pub fn write(
    verdicts: &[&Verdict],
    basis: Basis,
    indent: &str,
    clock: &Clock,
    output: &mut dyn Write,
) -> io::Result<()> {
    // A file's only program is all of it on both sides.
    let amounts = |verdict: &Verdict| match (basis, verdict.before.min(verdict.after)) {
        (Basis::Share, 0.999..) => String::new(),
        _ => verdict.amounts(basis),
    };
    let cells = |it: &&Verdict| [it.service.clone().unwrap_or_default(), amounts(it)];
    let cells = Vec::from_iter(verdicts.iter().map(cells));
    let widths = [0, 1].map(|column| {
        let widest = cells.iter().map(|it| it[column].chars().count()).max();
        widest.unwrap_or(0).min(WIDEST_SERVICE)
    });
    for (verdict, cells) in verdicts.iter().zip(&cells) {
        let columns = cells.iter().zip(widths).filter(|&(_, width)| width > 0);
        let start = String::from_iter(columns.map(|(cell, width)| format!("{cell:<width$}   ")));
        let sentence = verdict.sentence(basis, &|time| clock.show_briefly(time));
        writeln!(output, "{indent}{start}{sentence}")?;
        let culprit = (verdict.culprit.as_ref()).filter(|_| verdict.kind.is_growth());
        let caller = (culprit
            .filter(|it| it.unnamed.is_none() && verdict.kind == Kind::Regression))
        .and_then(|it| Some(format!("called from {}", it.caller.as_ref()?)));
        let remedy = culprit
            .and_then(|it| it.unnamed.as_ref())
            .map(remedy::for_names);
        for line in caller.into_iter().chain(remedy) {
            writeln!(
                output,
                "{indent}{:width$}{line}",
                "",
                width = start.chars().count()
            )?;
        }
    }
    Ok(())
}

/// What `metric` measures, where that is one of the three that verdicts know.
fn resource(metric: &Metric) -> Option<&'static str> {
    match (&*metric.name, &metric.unit) {
        ("offcpu" | "waits", _) => Some("waiting"),
        (_, Unit::Bytes) => Some("memory"),
        (Metric::SAMPLES | Metric::TIME | Metric::WEIGHT | "cpu" | "period", _) => Some("cpu"),
        _ => None,
    }
}

pub fn as_json(verdict: &Verdict, basis: Basis, metric: &Metric) -> Value {
    let (culprit, clock) = (verdict.culprit.as_ref(), Clock::system());
    let restart = verdict.started.filter(|_| verdict.restarted == Some(true));
    json!({
        "service": verdict.service,
        "resource": resource(metric),
        "kind": verdict.kind.name(),
        "function": culprit.map(|it| &it.function),
        "path": culprit.map(|it| &it.path),
        "before": verdict.before,
        "after": verdict.after,
        "delta": verdict.delta(),
        "function_delta": culprit.map(|it| it.delta()),
        "certain": verdict.certain,
        "build_changed": verdict.build_changed,
        "restarted": verdict.restarted,
        "restarted_at": restart.and_then(|it| jiff::Timestamp::from_second(it).ok()).map(|it| it.to_string()),
        "children": verdict.children,
        "named_caller": culprit.and_then(|it| it.caller.as_ref()),
        "remedy": culprit.and_then(|it| it.unnamed.as_ref()).map(remedy::for_names),
        "text": verdict.line(basis, &|time| clock.show_briefly(time)),
    })
}

/// Gives a picture the first verdict as its heading and both ranges below it, where it has none.
pub fn head_picture(
    options: &mut Options,
    comparison: &Comparison,
    ranges: [Option<Range>; 2],
    clock: &Clock,
) {
    let basis = comparison.basis();
    options
        .title
        .get_or_insert_with(|| match comparison.verdicts().first() {
            Some(verdict) => verdict.line(basis, &|time| clock.show_briefly(time)),
            None => NO_CHANGE.into(),
        });
    if let [Some(before), Some(after)] = ranges {
        let [before, after] = [before, after].map(|range| clock.show_range(range));
        let [total_before, total_after] = comparison.totals();
        let totals = match basis {
            Basis::Cores => basis.describe_pair(total_before, total_after),
            Basis::Share => "shares of each total".into(),
        };
        (options.subtitle).get_or_insert_with(|| format!("{before} → {after}: {totals}"));
    }
}
