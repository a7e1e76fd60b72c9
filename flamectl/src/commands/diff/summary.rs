//! The first lines of a comparison: its verdicts, and what it could have missed.

use std::io::{self, Write};

use flame_analysis::Basis;
use flame_analysis::diff::Comparison;

use crate::time::Clock;
use crate::verdicts;

const MOST_VERDICTS: usize = 6;
const MOST_BURSTS: usize = 3;
const NOTABLE_SHARE: f64 = 0.1;

pub fn write(
    comparison: &Comparison,
    is_history: bool,
    clock: &Clock,
    output: &mut dyn Write,
) -> io::Result<()> {
    let (all, basis) = (comparison.verdicts(), comparison.basis());
    // Falls and moved cost must not push growth off the screen.
    let mut kept = Vec::from_iter(0..all.len());
    kept.sort_by_key(|&place| !all[place].kind.is_growth());
    kept.truncate(MOST_VERDICTS);
    kept.sort_unstable();
    let shown = Vec::from_iter(kept.into_iter().map(|place| &all[place]));
    verdicts::write(&shown, "", clock, output)?;
    if let more @ 1.. = all.len() - shown.len() {
        writeln!(output, "… and {more} more; see them with --json")?;
    }
    let lookout = comparison.lookout();
    for (service, growth) in lookout.bursts.iter().take(MOST_BURSTS) {
        writeln!(
            output,
            "{} took {} more, but not all the time; `flamectl changes` tells whether it lasts",
            service.as_deref().unwrap_or("The profile"),
            basis.describe(*growth),
        )?;
    }
    if !comparison.has_sample_counts() {
        writeln!(
            output,
            "There are no sample counts, so noise cannot be told from change."
        )?;
    } else if !all
        .iter()
        .any(|it| it.kind.is_growth() || it.work > Some(1.0))
    {
        write_what_was_looked_at(comparison, is_history, output)?;
    }
    Ok(())
}

fn write_what_was_looked_at(
    comparison: &Comparison,
    is_history: bool,
    output: &mut dyn Write,
) -> io::Result<()> {
    let (basis, lookout) = (comparison.basis(), comparison.lookout());
    let looked_at = match (basis, lookout.services) {
        (Basis::Share, _) => "the share of each function".into(),
        (_, 1) => "the CPU time of 1 service".into(),
        (_, count) => format!("the CPU time of {count} services"),
    };
    let other = if lookout.bursts.is_empty() {
        ""
    } else {
        " else"
    };
    writeln!(output, "Nothing{other} grew beyond noise, in {looked_at}.")?;
    if basis == Basis::Share {
        writeln!(
            output,
            "Shares do not show growth of everything alike; compare the run times for that."
        )?;
    }
    if lookout.unmatched > NOTABLE_SHARE * comparison.totals()[1] {
        return writeln!(
            output,
            "But {} is in functions without names that have no match in the other build, and a change \
             among those does not show. Compare builds with symbols.",
            basis.describe(lookout.unmatched)
        );
    }
    let in_all =
        (lookout.busiest.as_ref().filter(|_| basis == Basis::CORES)).map(|(name, growth)| {
            let name = name
                .as_ref()
                .map_or("all".into(), |it| format!("{it}, the busiest"));
            format!("{} in {name}", basis.describe(*growth))
        });
    let in_new = (comparison.smallest_detectable())
        .map(|growth| format!("{} in a new function", basis.describe(growth)));
    let longer = if is_history { "ranges" } else { "profiles" };
    match Vec::from_iter(in_all.into_iter().chain(in_new)).join(", or ") {
        limits if limits.is_empty() => {
            writeln!(
                output,
                "There are too few samples to see any change; compare longer {longer}."
            )
        }
        limits => writeln!(
            output,
            "It could have missed up to {limits}. Longer {longer} miss less."
        ),
    }
}
