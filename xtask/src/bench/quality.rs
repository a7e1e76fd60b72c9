//! How well a daemon under stress did its work.

use anyhow::{Context, Result, ensure};
use flame_testkit::stress::Rig;

/// A compiler that runs for a second or two has spent much of that before its table is built.
const MIN_WHOLE_PERCENT: f64 = 60.0;

/// Fails for a daemon that is cheap because it does not do its work.
pub fn quality(rig: &Rig) -> Result<String> {
    let status = rig.status_when_stored()?;
    let count = |name| (status[name].as_u64()).with_context(|| format!("no {name} in the status"));
    let shortfalls = status["shortfalls"].as_object().context("no shortfalls")?;
    let shortfalls: u64 = shortfalls.values().filter_map(|times| times.as_u64()).sum();
    let whole = 100.0 * count("whole_stacks")? as f64 / count("samples")? as f64;
    let summary = format!(
        "{} samples, {whole:.1}% whole, {} losses, {shortfalls} shortfalls",
        count("samples")?,
        count("lost_samples")? + count("stacks_dropped")? + count("lost_events")?,
    );
    ensure!(
        whole >= MIN_WHOLE_PERCENT,
        "too few whole stacks: {summary}"
    );
    Ok(summary)
}
