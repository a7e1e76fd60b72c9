//! A comparison for people.

use std::io::{self, Write};

use flame_profile::diff::{Basis, Change, Comparison};

/// Longer names push their callers to the right.
const WIDEST_NAME_COLUMN: usize = 60;
const NEAREST_CALLERS: usize = 2;

pub fn write(
    comparison: &Comparison,
    changes: &[Change],
    limit: usize,
    output: &mut dyn Write,
) -> io::Result<()> {
    let moved: Vec<&Change> = changes
        .iter()
        .filter(|change| change.delta().abs() > 1e-12)
        .collect();
    let (shown, rest) = moved.split_at(limit.min(moved.len()));
    if !shown.is_empty() {
        write_rows(comparison, shown, output)?;
        if !rest.is_empty() {
            let significant = rest.iter().filter(|change| change.significant).count();
            writeln!(
                output,
                "… and {} more, {significant} of them significant; see them with --limit",
                rest.len()
            )?;
        }
        writeln!(output)?;
    }
    write_scale(comparison, changes, output)?;
    write_verdict(comparison, &moved, output)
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
    let mut row = |[delta, before, after, verdict, function, callers]: [&str; 6]| {
        let line = format!(
            "{delta:>14} {before:>8} {after:>8}  {verdict:<11}  {function:<width$}  {callers}"
        );
        writeln!(output, "{}", line.trim_end())
    };
    row([
        "CHANGE",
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
            (true, false) => "no",
        };
        row([
            &basis.describe_change(change.delta()),
            &number(change.before),
            &number(change.after),
            verdict,
            &change.function,
            &callers(&change.path),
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
        .and_then(|it| it.detectable)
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
    match culprit {
        Some(change) => {
            let delta = comparison.basis().describe_change(change.delta());
            writeln!(output, "Largest {growth}: {} ({delta})", change.function)
        }
        None => writeln!(output, "No {growth}."),
    }
}
