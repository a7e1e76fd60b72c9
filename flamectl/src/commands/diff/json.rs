//! A comparison for scripts.

use flame_profile::Metric;
use flame_profile::diff::{Basis, Change, Comparison};
use serde_json::{Value, json};

use crate::source::Input;
use crate::time::Range;

pub fn report(comparison: &Comparison, changes: &[Change], inputs: &[Input; 2]) -> Value {
    let [before, after] = comparison.totals();
    json!({
        "unit": if comparison.basis() == Basis::Cores { "cores" } else { "share" },
        "before": side(&inputs[0], before),
        "after": side(&inputs[1], after),
        "has_sample_counts": comparison.has_sample_counts(),
        "smallest_detectable": comparison.smallest_detectable(),
        "changes": changes.iter().map(change).collect::<Value>(),
    })
}

fn change(change: &Change) -> Value {
    json!({
        "function": change.function,
        "before": change.before,
        "after": change.after,
        "delta": change.delta(),
        "significant": change.significant,
        "detectable": change.detectable,
        "path": change.path,
    })
}

fn side(Input { profile, coverage }: &Input, total: f64) -> Value {
    json!({
        "total": total,
        "samples": profile.metric_index(Metric::SAMPLES).map(|column| profile.total(column)),
        "seconds": profile.duration.map(|duration| duration.as_secs_f64()),
        "range": coverage.as_ref().map(|coverage| range(&coverage.resolved)),
        "gaps": coverage.iter().flat_map(|coverage| &coverage.gaps).map(range).collect::<Value>(),
    })
}

fn range(range: &Range) -> Value {
    json!({ "start": range.start.to_string(), "end": range.end.to_string() })
}
