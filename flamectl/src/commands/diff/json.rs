//! A comparison for scripts.

use flame_analysis::diff::{Change, Comparison, Standing, Turnover};
use flame_analysis::verdict::Verdict;
use flame_profile::Metric;
use serde_json::{Value, json};

use crate::source::Input;
use crate::time::Range;
use crate::verdicts;

pub fn report(
    comparison: &Comparison,
    all: &[Verdict],
    changes: &[Change],
    inputs: &[Input; 2],
    metric: &Metric,
) -> Value {
    let basis = comparison.basis();
    let [before, after] = comparison.totals().map(|it| basis.for_scripts(it));
    let turnover = |it: &Turnover, key: &str, name: Value| json!({ key: name, "before": basis.for_scripts(it.before), "after": basis.for_scripts(it.after) });
    json!({
        "unit": basis.unit(),
        "verdicts": all.iter().map(|it| verdicts::as_json(it, metric)).collect::<Value>(),
        "before": side(&inputs[0], before),
        "after": side(&inputs[1], after),
        "has_sample_counts": comparison.has_sample_counts(),
        "smallest_detectable": comparison.smallest_detectable().map(|it| basis.for_scripts(it)),
        "knows_variation": comparison.knows_variation(),
        "processes": comparison.process_turnover().iter().map(|it| turnover(it, "process", json!(it.path[0]))).collect::<Value>(),
        "stacks": comparison.stack_turnover().iter().map(|it| turnover(it, "path", json!(it.path))).collect::<Value>(),
        "changes": changes.iter().map(|it| change(comparison, it)).collect::<Value>(),
        "growth_with_callees": comparison.growth_with_callees().map(|it| change(comparison, &it)),
    })
}

fn change(comparison: &Comparison, change: &Change) -> Value {
    let amount = |it| comparison.basis().for_scripts(it);
    json!({
        "function": change.function,
        "before": amount(change.before),
        "after": amount(change.after),
        "delta": amount(change.delta()),
        "service": change.service,
        "significant": change.is_significant(),
        "moved": change.standing == Standing::Moved,
        "unsteady": change.standing == Standing::Bursty,
        "uncertainty": change.uncertainty().map(amount),
        "detectable": change.detectable().map(amount),
        "path": comparison.path(change),
    })
}

fn side(input: &Input, total: f64) -> Value {
    let Input {
        profile, coverage, ..
    } = input;
    json!({
        "total": total,
        "samples": profile.metrics().iter().position(|it| *it == Metric::samples()).map(|column| profile.total(column)),
        "seconds": profile.duration.map(|duration| duration.as_secs_f64()),
        "range": coverage.as_ref().map(|coverage| coverage.resolved.as_json()),
        "hosts": coverage.as_ref().and_then(|coverage| coverage.hosts),
        "resolution": coverage.as_ref().map(|coverage| coverage.resolution.as_secs_f64()),
        "thinned": input.is_thinned(),
        "gaps": coverage.iter().flat_map(|coverage| &coverage.gaps).map(Range::as_json).collect::<Value>(),
    })
}
