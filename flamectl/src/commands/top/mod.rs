//! `flamectl top`.

mod table;

use std::process::ExitCode;

use anyhow::Result;
use flame_profile::select::GroupBy;
use flame_profile::{FunctionWeight, GroupWeight, Measure};
use serde_json::{Value, json};

use crate::daemon::Address;
use crate::source::{self, RangeArgs, Source, SourceArgs};
use crate::terminal;
use crate::typed::Typed;
use crate::view::{ViewArgs, ViewChoice};

/// They tell when a process was killed.
const SLICES_FOR_KILLS: u32 = 60;

#[derive(clap::Args)]
#[command(after_help = source::HELP, mut_arg("group_by", groups_have_totals))]
pub struct Args {
    /// Files or time ranges, which are added up [default: a pipe, or else 15m]
    #[arg(value_name = "SOURCE")]
    sources: Vec<Source>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How many functions to list [default: 30, 5 for each group, or all in JSON]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    range: RangeArgs,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    shown: ViewArgs,
}

fn groups_have_totals(group_by: clap::Arg) -> clap::Arg {
    (group_by.hide_default_value(true)).help("Give a total for each, with its hottest functions")
}

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    let mut shown = ViewChoice::from(args.shown);
    args.input.narrow(&mut shown);
    let mut loader = args.input.loader(address, &shown, typed);
    loader.detail.fewest_labels = true;
    if loader.detail.measure == Measure::Memory {
        loader.detail.slices = SLICES_FOR_KILLS;
    }
    let sum = loader.sum(&args.range.or_sources(args.sources)?)?;
    let profile = shown.select(&sum.profile)?;
    let view = shown.view(&profile)?;
    let profile = flame_analysis::at_causes(&profile, &view).unwrap_or(profile);
    let keys = &shown.selection.group_by;
    let is_grouped = !keys.is_empty() && !typed.only(&["group-by"]).is_empty();
    let groups = is_grouped.then(|| flame_profile::top_by_group(&profile, &view, keys));
    if args.json {
        let limit = args.limit.unwrap_or(usize::MAX);
        let mut report = json!({
            "metric": profile.metrics()[view.metric].shown_name(),
            "total": profile.total(view.metric),
            "seconds": profile.duration.map(|duration| duration.as_secs_f64()),
            "thinned": sum.is_thinned,
            "functions": functions_as_json(&flame_profile::top(&profile, &view), limit),
        });
        if let Some(groups) = groups {
            let group = |group| group_as_json(group, keys, limit);
            report["groups"] = groups.iter().map(group).collect();
        }
        terminal::print_json(&report)?;
    } else {
        terminal::print(|output| match groups {
            Some(groups) => table::of_groups(&profile, &view, &groups, args.limit, output),
            None => table::of_functions(&profile, &view, args.limit, output),
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn functions_as_json(functions: &[FunctionWeight], limit: usize) -> Value {
    let functions = functions.iter().take(limit).map(|it| {
        let mut function =
            json!({ "function": it.function, "self": it.self_weight, "total": it.total_weight });
        if it.possible_weight > 0.0 {
            function["total_at_most"] = json!(it.total_weight + it.possible_weight);
        }
        function
    });
    functions.collect()
}

fn group_as_json(group: &GroupWeight, keys: &[GroupBy], limit: usize) -> Value {
    let names = keys
        .iter()
        .map(|key| key.label())
        .zip(group.names.iter().map(String::as_str));
    json!({
        "group": group.names.join(table::BETWEEN_NAMES),
        "names": Value::from_iter(names),
        "total": group.total,
        "functions": functions_as_json(&group.functions, limit),
    })
}
