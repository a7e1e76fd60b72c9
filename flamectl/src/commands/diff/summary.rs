//! The first lines of a comparison: its verdicts, and what it could have missed.

use std::io::{self, Write};

use flame_analysis::Basis;
use flame_analysis::diff::Comparison;
use flame_analysis::verdict::Verdict;
use flame_profile::{Measure, printable};

use crate::time::Clock;
use crate::verdicts::{self, OtherHistories};

const MOST_VERDICTS: usize = 6;
const MOST_BURSTS: usize = 3;
const NOTABLE_SHARE: f64 = 0.1;

pub fn write(
    comparison: &Comparison,
    others: &OtherHistories,
    (all, limit): (&[Verdict], Option<usize>),
    is_history: bool,
    clock: &Clock,
    output: &mut dyn Write,
) -> io::Result<()> {
    let basis = comparison.basis();
    // Falls and moved cost must not push growth off the screen.
    let mut kept = Vec::from_iter(0..all.len());
    // Nor must one resource the others.
    let alike = |place: usize| {
        all[..place]
            .iter()
            .filter(move |it| it.basis == all[place].basis && it.kind.is_growth())
    };
    kept.sort_by_key(|&place| (!all[place].kind.is_growth(), alike(place).nth(1).is_some()));
    kept.truncate(limit.unwrap_or(0).max(MOST_VERDICTS));
    kept.sort_unstable();
    let shown = Vec::from_iter(kept.into_iter().map(|place| &all[place]));
    verdicts::write(&shown, "", clock, output)?;
    if let more @ 1.. = all.len() - shown.len() {
        writeln!(output, "… and {more} more; see them with --limit")?;
    }
    let lookout = comparison.lookout();
    let is_told = |service: &Option<String>| {
        all.iter()
            .any(|it| it.service == *service && it.oom_kills.is_some())
    };
    for (service, growth) in lookout
        .bursts
        .iter()
        .filter(|it| it.1 > 0.0 && !is_told(&it.0))
        .take(MOST_BURSTS)
    {
        writeln!(
            output,
            "{} took {} more, but not all the time{}",
            service.as_deref().unwrap_or("The profile"),
            basis.describe(*growth),
            if basis == Basis::CORES {
                "; `flamectl changes` tells whether it lasts"
            } else {
                ""
            },
        )?;
    }
    if !comparison.has_sample_counts() && !is_history {
        writeln!(
            output,
            "There are no sample counts, so noise cannot be told from change."
        )?;
    } else if !all
        .iter()
        .any(|it| it.kind.is_growth() || it.work > Some(1.0))
    {
        write_what_was_looked_at(comparison, others, is_history, output)?;
        for (measure, cause) in &others.missing {
            writeln!(
                output,
                "It has not looked at {}: {}",
                measure.noun(),
                printable(cause)
            )?;
        }
    }
    Ok(())
}

fn write_what_was_looked_at(
    comparison: &Comparison,
    others: &OtherHistories,
    is_history: bool,
    output: &mut dyn Write,
) -> io::Result<()> {
    let (basis, lookout) = (comparison.basis(), comparison.lookout());
    let looked_at = match (basis, lookout.services) {
        (Basis::Share, _) => "the share of each function".into(),
        (Basis::Rate(own), count) => {
            let services = if count == 1 { "service" } else { "services" };
            let also = others
                .comparisons()
                .iter()
                .filter_map(|it| match it.basis() {
                    Basis::Rate(measure) => Some(measure.noun()),
                    Basis::Share => None,
                });
            let also = match Vec::from_iter(also).join(" or ") {
                also if also.is_empty() => also,
                also => format!(", or in any service's {also}"),
            };
            format!("the {} of {count} {services}{also}", own.noun())
        }
    };
    let other = if lookout.bursts.is_empty() {
        ""
    } else {
        " else"
    };
    writeln!(output, "Nothing{other} grew beyond noise, in {looked_at}.")?;
    if basis == Basis::Rate(Measure::Memory) {
        writeln!(
            output,
            "Memory counts from 24 MiB and 5% of its service on, and only if it stayed."
        )?;
    }
    if basis == Basis::Rate(Measure::Waits) {
        writeln!(
            output,
            "Waits for a timer or for work are left out; `flamectl top --mode offcpu` has them."
        )?;
    }
    if basis == Basis::Share {
        writeln!(
            output,
            "Shares do not show growth of everything alike; compare the run times for that."
        )?;
    }
    if matches!(basis, Basis::Rate(Measure::Waits | Measure::Memory)) {
        return Ok(());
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
