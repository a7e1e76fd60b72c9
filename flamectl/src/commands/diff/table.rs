//! The functions whose self weight changed, for people.

use std::io::{self, Write};

use flame_analysis::Basis;
use flame_analysis::diff::{Change, Comparison, Standing};
use flame_profile::Measure;

/// Longer names push their neighbours to the right.
const WIDEST_SERVICE: usize = 24;
const WIDEST_FUNCTION: usize = 48;
const NEAREST_CALLERS: usize = 2;

#[derive(Clone, Copy)]
pub struct Layout {
    pub limit: usize,
    pub shows_noise: bool,
}

pub fn write(
    comparison: &Comparison,
    Layout { limit, shows_noise }: Layout,
    output: &mut dyn Write,
) -> io::Result<()> {
    let changes = comparison.changes_by_service();
    let (mut listed, noise): (Vec<&Change>, Vec<&Change>) = (changes.iter())
        .filter(|change| change.delta().abs() > 1e-12)
        .partition(|change| shows_noise || change.standing != Standing::Noise);
    // Bursts and moved cost must not push what is real out of the table.
    listed.sort_by_key(|change| !shows_noise && !change.is_real());
    let (shown, rest) = listed.split_at(limit.min(listed.len()));
    writeln!(output)?;
    if !shown.is_empty() {
        write_rows(comparison, shown, output)?;
    }
    if !rest.is_empty() {
        let significant = rest.iter().filter(|change| change.is_significant()).count();
        writeln!(
            output,
            "… and {} more, {significant} of them significant; see them with --limit",
            rest.len()
        )?;
    }
    if !noise.is_empty() {
        let (count, all) = (noise.len(), changes.len());
        writeln!(
            output,
            "The own cost of {count} of {all} functions changed only within noise; see them with --noise"
        )?;
    }
    let (basis, [before, after]) = (comparison.basis(), comparison.totals());
    match basis {
        Basis::Rate(_) => {
            let [totals, delta] = [
                basis.describe_pair(before, after),
                basis.describe_change(after - before),
            ];
            writeln!(output, "Total: {totals} ({delta})")
        }
        Basis::Share => writeln!(
            output,
            "These are shares of each total, so one function's growth makes the others fall."
        ),
    }
}

fn write_rows(
    comparison: &Comparison,
    changes: &[&Change],
    output: &mut dyn Write,
) -> io::Result<()> {
    let basis = comparison.basis();
    let number = |value: f64| match basis {
        Basis::Rate(Measure::Memory) | Basis::Share => basis.describe(value),
        Basis::Rate(_) => format!("{value:.3}"),
    };
    let width = |heading: &str, most: usize, of: fn(&Change) -> &str| {
        let widest = changes.iter().map(|it| of(it).chars().count()).max();
        widest
            .filter(|&it| it > 0)
            .map(|it| it.clamp(heading.len(), most))
    };
    let of_service = width("SERVICE", WIDEST_SERVICE, service);
    let of_function = width("FUNCTION", WIDEST_FUNCTION, |it| &it.function).unwrap_or(0);
    let mut row = |[
        delta,
        margin,
        before,
        after,
        standing,
        service,
        function,
        callers,
    ]: [&str; 8]| {
        let service = of_service.map_or(String::new(), |width| format!("{service:<width$}  "));
        let line = format!(
            "{delta:>14} {margin:>8} {before:>8} {after:>8}  {standing:<11}  {service}{function:<of_function$}  {callers}"
        );
        writeln!(output, "{}", line.trim_end())
    };
    row([
        "CHANGE",
        "±95%",
        "BEFORE",
        "AFTER",
        "SIGNIFICANT",
        "SERVICE",
        "FUNCTION",
        "CALLED FROM",
    ])?;
    for change in changes {
        let standing = match change.standing {
            Standing::Significant => "yes",
            Standing::Moved => "moved",
            Standing::Bursty => "in bursts",
            Standing::Noise => "no",
            Standing::Unknown => "unknown",
        };
        let callers = Vec::from_iter(
            comparison
                .path(change)
                .into_iter()
                .rev()
                .take(NEAREST_CALLERS),
        );
        row([
            &basis.describe_change(change.delta()),
            &change.uncertainty().map_or("?".into(), number),
            &number(change.before),
            &number(change.after),
            standing,
            service(change),
            &change.function,
            &callers.join(" ← "),
        ])?;
    }
    Ok(())
}

fn service(change: &Change) -> &str {
    change.service.as_deref().unwrap_or_default()
}
