//! CPU by process over time, with its gaps and the moments at which it shifted.

use std::collections::HashMap;

use anyhow::{Result, bail};
use flame_profile::Measure;
use flame_profile::Slice;
use flame_profile::{Profile, label, printable};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::flags;
use super::question::Question;
use crate::commands::changes::events::{self, Moment};
use crate::daemon::Address;
use crate::time::Range;

/// More colours than this cannot be told apart.
const MOST_PROCESSES: usize = 8;
const MOST_EVENTS: usize = 10;
const FUNCTIONS_SHOWN: usize = 5;

#[derive(Serialize)]
struct Series {
    /// `None` for all the smaller processes together.
    comm: Option<String>,
    label: String,
    /// For each slice.
    cores: Vec<f64>,
}

pub fn load(address: &Address, question: &Question) -> Result<Value> {
    let now = Timestamp::now();
    let (input, shown, typed) = flags::parse(&question.filters)?;
    let mut loader = input.loader(address, &shown, &typed);
    let [range] = question.range_specs()?[..] else {
        bail!("give the timeline one range");
    };
    let asked = loader.resolve(range)?;
    loader.detail.slices = events::SLICES;
    loader.detail.fewest_labels = true;
    loader.detail.verdicts = true;
    let (profile, mut coverage) = loader.query(asked)?;
    let profile = shown
        .selection
        .apply_with_slices(&profile, &mut coverage.slices);
    let (events, _) = match coverage.slices.len() {
        // Shifts are found in CPU time alone.
        count if count < events::FEWEST_SLICES || loader.detail.measure != Measure::Cpu => {
            Default::default()
        }
        _ => events::find(&profile, &coverage, &mut loader, &shown, MOST_EVENTS)?,
    };
    // A young store fills the width, and is not a sliver beside the time before it began.
    let oldest = coverage.available.map_or(asked.start, |it| it.start);
    let shown = Range {
        start: asked.start.max(oldest),
        end: asked.end.min(Timestamp::now()),
    };
    Ok(json!({
        "range": shown.as_json(),
        "isOpen": asked.end >= now,
        "slices": coverage.slice_ranges.iter().map(Range::as_json).collect::<Value>(),
        "unit": loader.detail.measure.rate_unit(),
        "series": by_process(&profile, &coverage.slices),
        "gaps": coverage.gaps.iter().map(Range::as_json).collect::<Value>(),
        "events": events.iter().map(event).collect::<Value>(),
    }))
}

/// The busiest process first.
fn by_process(profile: &Profile, slices: &[Slice]) -> Vec<Series> {
    let names: Vec<&str> = (profile.rows())
        .map(|row| profile.label(row.labels, label::COMM).unwrap_or_default())
        .collect();
    let mut by_name: HashMap<&str, Vec<f64>> = HashMap::new();
    for (place, slice) in slices.iter().enumerate() {
        for &(row, cpu_seconds) in &slice.rows {
            let cores = by_name
                .entry(names[row as usize])
                .or_insert_with(|| vec![0.0; slices.len()]);
            cores[place] += f64::from(cpu_seconds) / slice.sampled.as_secs_f64().max(1e-9);
        }
    }
    let mut ranked = Vec::from_iter(by_name);
    let sum = |cores: &[f64]| cores.iter().sum::<f64>();
    ranked.sort_by(|a, b| sum(&b.1).total_cmp(&sum(&a.1)).then(a.0.cmp(b.0)));
    let rest = ranked.split_off(ranked.len().min(MOST_PROCESSES));
    let others = (!rest.is_empty()).then(|| Series {
        comm: None,
        label: format!("{} more", rest.len()),
        cores: Vec::from_iter((0..slices.len()).map(|at| rest.iter().map(|it| it.1[at]).sum())),
    });
    let named = ranked.into_iter().map(|(name, cores)| Series {
        comm: Some(name.into()),
        label: printable(name).into(),
        cores,
    });
    named.chain(others).collect()
}

fn event(moment: &Moment) -> Value {
    let shifts = (moment.shifts().into_iter().take(FUNCTIONS_SHOWN))
        .map(|shift| json!({ "name": shift.function, "delta": shift.after - shift.before }));
    json!({ "at": moment.at.to_string(), "shifts": shifts.collect::<Value>() })
}
