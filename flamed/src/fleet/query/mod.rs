//! Answering a query from ClickHouse, in as much detail as fits in memory.

mod hosts;
mod pools;
mod scan;
mod scope;
mod stacks;
mod survey;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flame_profile::{
    Measure,
    thin::{self, Budget, Exact, Thinning},
};
use pools::Pools;
use scan::{Scan, Sum};
use scope::Scope;
use stacks::{MISSING, Stacks};
use survey::Survey;

use super::{TooLarge, database::Database, periods};
use flame_profile::select::LabelMatcher;
use flame_store::{Answer, Query, Span};

/// Of the windows in a range. Up to so many are summed whole unasked.
const FEW_ROWS: u64 = 200_000;
/// Past so many, there is no hope that whole stacks fit, unless a filter drops most.
const MANY_ROWS: u64 = 4_000_000;

/// Of an answer, in which a row is a stack under one set of labels.
const MOST_WHOLE_ROWS: usize = 200_000;
const MOST_ROWS: usize = 500_000;

/// In a large sum, so many stacks stay exact, and the others share about so many pools.
const HEAVY_STACKS: usize = 8192;
const POOLS: usize = 32_768;
/// A pool with this share of all samples shows that the pools were dealt by the wrong windows.
const OVERFULL: f64 = 1.0 / 1024.0;
/// What such a sum is then thinned to.
const THINNED: Budget = Budget::of_rows(16_384);

pub struct FleetAnswer {
    /// Its durations add up those of all hosts.
    pub answer: Answer,
    pub hosts: u64,
    /// Absent too where the range has windows from its start on.
    pub available: Option<Span>,
}

pub fn answer(database: &Database, query: &Query) -> Result<FleetAnswer> {
    let mut scope = Scope::of(database, query)?;
    let mut survey = Survey::take(database, query, &mut scope)?;
    let starts_late = (survey.answer.resolved).is_none_or(|it| it.start > query.range.start);
    let available = match starts_late {
        true => survey::history(database)?,
        false => None,
    };
    if survey.answer.resolved.is_some() {
        add_samples(database, query, &scope, &mut survey)?;
    }
    survey.answer.drop_unneeded_variances();
    Ok(FleetAnswer {
        answer: survey.answer,
        hosts: survey.hosts,
        available,
    })
}

fn add_samples(
    database: &Database,
    query: &Query,
    scope: &Scope,
    survey: &mut Survey,
) -> Result<()> {
    let scan = Scan::new(database, survey, query, scope);
    if scan.lacks_tasks()? {
        survey.answer.lacks_tasks = true;
        return Ok(());
    }
    let (sum, exact) = finest_sum(&scan, survey, query, database.measure)?;
    let mut profile = Answer::default().profile;
    // After the sum, so that it has the groups of the windows that arrived meanwhile.
    let groups = scan.groups(&mut profile)?;
    let wanted = (sum.rows.iter()).map(|(&(_, stack), row)| (stack, row.hour));
    let mut stacks = Stacks::fetch(database, wanted.collect(), &mut profile)?;

    let answer = &mut survey.answer;
    if answer.thinning.is_thinned() && query.filters.iter().any(LabelMatcher::is_on_tasks) {
        answer.thinning.exact = Exact::Nothing;
    }
    // Rows arrive in any order, and the same question must get the same answer.
    let mut rows = Vec::from_iter(sum.rows.into_iter().enumerate());
    rows.sort_unstable_by_key(|&(_, (key, _))| key);
    // For each row of the sum: its position, and a sample's seconds.
    let mut places = vec![(0, 0.0); rows.len()];
    for (index, ((group, id), row)) in rows {
        let &(labels, period_ns) = (groups.get(&group))
            .context("windows were dropped from ClickHouse during the query; ask again")?;
        let stack = stacks.build(id, &mut profile);
        let (samples, period) = periods::weights(database.measure, period_ns);
        let count = row.samples as f64;
        let values = [
            count * samples,
            count * period,
            row.variance * period * period,
        ];
        let position = profile.add_to_row(labels, stack, &values) as u32;
        places[index] = (position, (period / 1e9) as f32);
        if let Some(exact) = exact.filter(|_| row.grain > 1) {
            let grain = row.grain as f64 * period;
            answer.thinning.include(Thinning { grain, exact });
        }
    }
    let mut sampled = Duration::ZERO;
    for (number, summed) in sum.slices {
        sampled += Duration::from_micros(summed.sampled_micros);
        let Some((_, slice)) = answer.slices.get_mut(&number) else {
            continue;
        };
        (slice.sampled, slice.rows) = (Duration::from_micros(summed.sampled_micros), summed.rows);
        for (row, weight) in &mut slice.rows {
            let (position, seconds) = places[*row as usize];
            (*row, *weight) = (position, *weight * seconds);
        }
        slice.rows.retain(|&(_, seconds)| seconds > 0.0);
    }
    profile.duration = Some(sampled);
    answer.profile = profile;
    // A client that looks at callers gets all that there is, and each slice's own.
    if exact.is_some() && !query.whole_stacks {
        let slices = answer.slices.values_mut().map(|(_, slice)| slice);
        let thinning = thin::profile(&mut answer.profile, slices, THINNED, answer.windows);
        answer.thinning.include(thinning);
    }
    answer.is_incomplete = stacks.is_incomplete;
    if stacks.is_incomplete {
        answer.warnings.push(format!(
            "ClickHouse has lost some stacks of that time, which show as {MISSING}; choose a newer range"
        ));
    }
    Ok(())
}

/// With what its pools keep exact, if it has any.
fn finest_sum(
    scan: &Scan,
    survey: &Survey,
    query: &Query,
    measure: Measure,
) -> Result<(Sum, Option<Exact>)> {
    let if_it_fits = |sum: Result<Sum>| match sum {
        Err(error) if error.is::<TooLarge>() => Ok(None),
        sum => sum.map(Some),
    };
    let is_narrowed = !scan.scope.of_processes.is_empty();
    // A level has the same stacks in window after window.
    let is_level = measure != Measure::Cpu;
    let may_fit_whole = is_level
        || is_narrowed
        || survey.rows <= FEW_ROWS
        || (query.whole_stacks && survey.rows <= MANY_ROWS);
    if may_fit_whole && let Some(sum) = if_it_fits(scan.sum(None, MOST_WHOLE_ROWS))? {
        return Ok((sum, None));
    }
    let (seen, slices) = (scan.sightings()?, survey.answer.slices.len().max(1));
    let heavy = HEAVY_STACKS.min(MOST_ROWS / 2 / slices);
    let pools = Pools::by_leaf(&seen, heavy, POOLS / slices);
    if let Some(mut sum) = if_it_fits(scan.sum(Some(&pools), MOST_ROWS))? {
        let all: u64 = sum.rows.values().map(|row| row.samples).sum();
        if (sum.rows.values()).any(|row| row.grain as f64 > OVERFULL * all as f64) {
            let pools = pools.dealt_by(&sum.pooled, POOLS / slices);
            sum = if_it_fits(scan.sum(Some(&pools), MOST_ROWS))?.unwrap_or(sum);
        }
        return Ok((sum, Some(Exact::SelfWeights)));
    }
    // Its last frame says what a row counts, so pools of all leaves would take bytes for kills.
    ensure!(!is_level, TooLarge);
    let groups = scan.groups(&mut Answer::default().profile)?.len().max(1);
    let a_cell = MOST_ROWS / 4 / groups / slices;
    let pools = Pools::of_all_leaves(&seen, a_cell.min(HEAVY_STACKS), a_cell);
    Ok((scan.sum(Some(&pools), MOST_ROWS)?, Some(Exact::Totals)))
}
