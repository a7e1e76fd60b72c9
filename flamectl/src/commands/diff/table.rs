//! A comparison for people.

use std::io::{self, Write};

use flame_analysis::diff::{Basis, Change, Comparison, Turnover};

/// Longer names push their callers to the right.
const WIDEST_NAME_COLUMN: usize = 60;
const NEAREST_CALLERS: usize = 2;
const MOST_TURNOVERS: usize = 5;

#[derive(Clone, Copy)]
pub struct Layout {
    pub limit: usize,
    pub shows_noise: bool,
}

pub fn write(
    comparison: &Comparison,
    changes: &[Change],
    Layout { limit, shows_noise }: Layout,
    output: &mut dyn Write,
) -> io::Result<()> {
    let folds_noise = comparison.has_sample_counts() && !shows_noise;
    let (moved, noise): (Vec<&Change>, Vec<&Change>) = (changes.iter())
        .filter(|change| change.delta().abs() > 1e-12)
        .partition(|change| !folds_noise || change.significant || change.unsteady);
    // Bursts must not push what is significant out of the table.
    let mut listed = moved.clone();
    listed.sort_by_key(|change| folds_noise && !change.significant);
    let (shown, rest) = listed.split_at(limit.min(listed.len()));
    if !shown.is_empty() {
        write_rows(comparison, shown, output)?;
    }
    if !rest.is_empty() {
        let significant = rest.iter().filter(|change| change.significant).count();
        writeln!(
            output,
            "… and {} more, {significant} of them significant; see them with --limit",
            rest.len()
        )?;
    }
    if let Some(largest) = noise.first() {
        writeln!(
            output,
            "Within noise: {} of {} functions, the most {} ({}); see them with --noise",
            noise.len(),
            changes.len(),
            largest.function,
            comparison.basis().describe_change(largest.delta()),
        )?;
    }
    if !moved.is_empty() || !noise.is_empty() {
        writeln!(output)?;
    }
    write_turnover(
        comparison.basis(),
        "process",
        &comparison.process_turnover(),
        output,
    )?;
    write_turnover(
        comparison.basis(),
        "stack",
        &comparison.stack_turnover(),
        output,
    )?;
    write_scale(comparison, changes, output)?;
    write_verdict(comparison, &moved, output)
}

fn write_turnover(
    basis: Basis,
    kind: &str,
    found: &[Turnover],
    output: &mut dyn Write,
) -> io::Result<()> {
    for Turnover {
        path,
        before,
        after,
        ..
    } in found.iter().take(MOST_TURNOVERS)
    {
        let fate = if *before == 0.0 { "New" } else { "Vanished" };
        let change = basis.describe_change(after - before);
        writeln!(output, "{fate} {kind}: {} ({change})", callers(path))?;
    }
    match found.len().saturating_sub(MOST_TURNOVERS) {
        0 => Ok(()),
        more => writeln!(output, "… and {more} more; see them with --json"),
    }
}

fn write_rows(
    comparison: &Comparison,
    changes: &[&Change],
    output: &mut dyn Write,
) -> io::Result<()> {
    let basis = comparison.basis();
    let number = |value: f64| match basis {
        Basis::Cores => format!("{value:.3}"),
        _ => basis.describe(value),
    };
    let names = changes.iter().map(|change| change.function.chars().count());
    let width = names
        .fold("FUNCTION".len(), usize::max)
        .min(WIDEST_NAME_COLUMN);
    let mut row = |[delta, margin, before, after, verdict, function, callers]: [&str; 7]| {
        let line = format!(
            "{delta:>14} {margin:>8} {before:>8} {after:>8}  {verdict:<11}  {function:<width$}  {callers}"
        );
        writeln!(output, "{}", line.trim_end())
    };
    row([
        "CHANGE",
        "±95%",
        "BEFORE",
        "AFTER",
        "SIGNIFICANT",
        "FUNCTION",
        "CALLED FROM",
    ])?;
    for change in changes {
        let verdict = match (comparison.has_sample_counts(), change.significant) {
            (false, _) => "unknown",
            (true, true) => "yes",
            (true, false) if change.unsteady => "unsteady",
            (true, false) => "no",
        };
        row([
            &basis.describe_change(change.delta()),
            &change.uncertainty().map_or("?".into(), number),
            &number(change.before),
            &number(change.after),
            verdict,
            &change.function,
            &callers(&comparison.path(change)),
        ])?;
    }
    Ok(())
}

/// The nearest callers and the root, which is usually the process.
fn callers(path: &[String]) -> String {
    let mut names: Vec<&str> = path.iter().rev().map(String::as_str).collect();
    if names.len() > NEAREST_CALLERS + 2 {
        names.splice(NEAREST_CALLERS..names.len() - 1, ["…"]);
    }
    names.join(" ← ")
}

fn write_scale(
    comparison: &Comparison,
    changes: &[Change],
    output: &mut dyn Write,
) -> io::Result<()> {
    let basis = comparison.basis();
    let [before, after] = comparison.totals();
    match basis {
        Basis::Cores => writeln!(
            output,
            "Total: {} → {} ({})",
            basis.describe(before),
            basis.describe(after),
            basis.describe_change(after - before),
        )?,
        _ => writeln!(
            output,
            "These are shares of each total, so one function's growth makes the others fall."
        )?,
    }
    if !comparison.has_sample_counts() {
        return writeln!(
            output,
            "There are no sample counts, so noise cannot be told from change."
        );
    }
    let Some(smallest) = comparison.smallest_detectable() else {
        return writeln!(
            output,
            "There are too few samples to detect any change; compare longer profiles."
        );
    };
    write!(
        output,
        "Smallest detectable change: {} for a new function",
        basis.describe(smallest)
    )?;
    let hottest = changes.iter().max_by(|a, b| a.before.total_cmp(&b.before));
    if let Some(detectable) = hottest
        .filter(|it| it.before > 0.0)
        .and_then(|it| it.detectable())
    {
        write!(output, ", {} for the hottest", basis.describe(detectable))?;
    }
    writeln!(output)
}

fn write_verdict(
    comparison: &Comparison,
    changes: &[&Change],
    output: &mut dyn Write,
) -> io::Result<()> {
    let knows_noise = comparison.has_sample_counts();
    let growth = if knows_noise {
        "significant growth"
    } else {
        "growth"
    };
    let culprit = changes
        .iter()
        .find(|it| it.delta() > 0.0 && (it.significant || !knows_noise));
    let explained = culprit.map_or(0.0, |change| change.delta());
    let larger_burst = (changes.iter()).find(|it| it.unsteady && it.delta() > explained);
    if let Some(change) = larger_burst {
        writeln!(
            output,
            "Unsteady growth: {} ({}) comes in bursts or began within a range; `flamectl changes` tells which",
            change.function,
            comparison.basis().describe_change(change.delta()),
        )?;
    }
    // Worth a line only where the self weights miss most of it.
    let spread = (comparison.growth_with_callees()).filter(|it| it.delta() > 2.0 * explained);
    if let Some(change) = &spread {
        writeln!(
            output,
            "Largest {growth} with its callees: {} ({}), called from {}",
            change.function,
            comparison.basis().describe_change(change.delta()),
            match &*comparison.path(change) {
                [] => "the root".into(),
                path => callers(path),
            },
        )?;
    }
    match culprit {
        None if spread.is_some() => Ok(()),
        Some(change) => {
            let delta = comparison.basis().describe_change(change.delta());
            writeln!(output, "Largest {growth}: {} ({delta})", change.function)
        }
        None => writeln!(output, "No {growth}."),
    }
}
