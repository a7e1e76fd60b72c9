//! Answering a query from ClickHouse, in as much detail as fits in memory.

mod hosts;
mod scan;
mod scope;
mod stacks;
mod survey;

use std::time::Duration;

use anyhow::{Context, Result};
use scan::{Detail, Scan, Sum};
use stacks::{MISSING, Stacks};
use survey::Survey;

use super::{TooLarge, database::Database};
use crate::{
    store::{Answer, Query},
    time::Span,
};

/// Of the windows in a range. Up to so many are summed whole unasked.
const FEW_ROWS: u64 = 200_000;
/// Past so many, there is no hope that whole stacks fit, unless a filter drops most.
const MANY_ROWS: u64 = 4_000_000;

/// Of an answer, in which a row is a stack under one set of labels.
const MOST_WHOLE_ROWS: usize = 200_000;
const MOST_ROWS: usize = 500_000;
const HEAVIEST_OUTLINES: usize = 16_384;

pub struct FleetAnswer {
    /// Its durations add up those of all hosts.
    pub answer: Answer,
    pub hosts: u64,
    /// Absent too where the range has windows from its start on.
    pub available: Option<Span>,
}

pub fn answer(database: &Database, query: &Query) -> Result<FleetAnswer> {
    let mut survey = Survey::take(database, query)?;
    let starts_late = (survey.answer.resolved).is_none_or(|it| it.start > query.range.start);
    let available = match starts_late {
        true => survey::history(database)?,
        false => None,
    };
    if survey.answer.resolved.is_some() {
        add_samples(database, query, &mut survey)?;
    }
    Ok(FleetAnswer {
        answer: survey.answer,
        hosts: survey.hosts,
        available,
    })
}

fn add_samples(database: &Database, query: &Query, survey: &mut Survey) -> Result<()> {
    let scan = Scan::new(database, survey, query)?;
    let (detail, sum) = finest_sum(&scan, survey, query)?;
    let is_whole = matches!(detail, Detail::Whole);
    let mut profile = flame_profile::Profile::cpu();
    // After the sum, so that it has the groups of the windows that arrived meanwhile.
    let groups = scan.groups(&mut profile)?;
    let wanted = (sum.rows.iter()).map(|(&(_, stack), &(_, hour))| (stack, hour));
    let mut stacks = Stacks::fetch(database, wanted.collect(), is_whole, &mut profile)?;

    // For each row of the sum: its position, a sample's seconds, and whether it lost all callers.
    let mut places = Vec::with_capacity(sum.rows.len());
    for ((group, id), (samples, _)) in sum.rows {
        let &(labels, period_ns) = (groups.get(&group))
            .context("windows were dropped from ClickHouse during the query; ask again")?;
        let stack = stacks.build(id, &mut profile);
        let values = [samples as f64, samples as f64 * period_ns as f64];
        let position = profile.add_to_row(labels, stack, &values) as u32;
        let is_cut = matches!(&detail, Detail::Leaves(it) | Detail::Only(it) if !it.contains(&id));
        places.push((position, period_ns as f32 / 1e9, is_cut));
    }
    let (answer, mut sampled) = (&mut survey.answer, Duration::ZERO);
    for (number, summed) in sum.slices {
        sampled += Duration::from_micros(summed.sampled_micros);
        let Some((_, slice)) = answer.slices.get_mut(&number) else {
            continue;
        };
        (slice.sampled, slice.rows) = (Duration::from_micros(summed.sampled_micros), summed.rows);
        for (row, weight) in &mut slice.rows {
            let (position, seconds, is_cut) = places[*row as usize];
            (*row, *weight) = (position, *weight * seconds);
            slice.hidden_seconds += if is_cut { f64::from(*weight) } else { 0.0 };
        }
        if !is_whole {
            slice.hidden_seconds += survey.outlined_seconds[&number];
        }
    }
    profile.duration = Some(sampled);
    answer.profile = profile;
    answer.is_shortened |= !is_whole;
    answer.is_incomplete = stacks.is_incomplete;
    let warning = warning(&detail, query.whole_stacks && answer.is_shortened);
    answer.warnings.extend(warning.map(String::from));
    if stacks.is_incomplete {
        answer.warnings.push(format!(
            "ClickHouse has lost some stacks of that time, which show as {MISSING}; choose a newer range"
        ));
    }
    Ok(())
}

fn finest_sum(scan: &Scan, survey: &Survey, query: &Query) -> Result<(Detail, Sum)> {
    // What is rare on a host can be most of what a filter keeps.
    let is_narrowed = (query.filters.iter()).any(|it| scope::is_of_processes(&it.key));
    let tries_whole =
        is_narrowed || survey.rows <= FEW_ROWS || (query.whole_stacks && survey.rows <= MANY_ROWS);
    let fewest = (MOST_ROWS / 2 / survey.hosts.max(1) as usize).clamp(1, HEAVIEST_OUTLINES / 16);
    let details: [&dyn Fn() -> Result<Detail>; 4] = [
        &|| Ok(Detail::Whole),
        &|| Ok(Detail::Outlines),
        &|| {
            scan.heaviest_outlines(HEAVIEST_OUTLINES)
                .map(Detail::Leaves)
        },
        &|| scan.heaviest_outlines(fewest).map(Detail::Only),
    ];
    for detail in &details[usize::from(!tries_whole)..] {
        let detail = detail()?;
        let most_rows = match detail {
            Detail::Whole => MOST_WHOLE_ROWS,
            _ => MOST_ROWS,
        };
        match scan.sum(&detail, most_rows) {
            Err(error) if error.is::<TooLarge>() => {}
            sum => return Ok((detail, sum?)),
        }
    }
    Err(TooLarge.into())
}

fn warning(detail: &Detail, lacks_what_was_asked: bool) -> Option<&'static str> {
    match detail {
        Detail::Only(_) => Some(
            "all but the heaviest stacks are summed as [shortened], so only the totals are exact; \
             choose fewer hosts or a shorter range, or group by fewer labels",
        ),
        Detail::Leaves(_) => Some(
            "all but the heaviest stacks lack their callers, so only totals and self weights are \
             exact; choose fewer hosts or a shorter range, or group by fewer labels",
        ),
        _ => lacks_what_was_asked.then_some(
            "the answer lacks the callers of rare stacks, so filters on those miss samples; choose \
             fewer hosts or a shorter range",
        ),
    }
}
