//! `flamectl top`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use flame_profile::{FunctionWeight, Metric, Profile, View};
use serde_json::json;

use crate::daemon::Address;
use crate::lens::{Lens, LensArgs};
use crate::source::{self, Source, SourceArgs};
use crate::terminal::{self, percent};

const DEFAULT_ROWS: usize = 30;

#[derive(clap::Args)]
#[command(after_help = source::HELP)]
pub struct Args {
    /// Files or time ranges, which are added up [default: standard input]
    #[arg(value_name = "SOURCE")]
    sources: Vec<Source>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How many functions to list [default: 30, or all in JSON]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    lens: LensArgs,
}

pub fn run(args: Args, address: &Address) -> Result<ExitCode> {
    let mut lens = Lens::from(args.lens);
    args.input.narrow(&mut lens);
    let profile = lens.select(&args.input.loader(address, &lens).sum(&args.sources)?)?;
    let view = lens.view(&profile)?;
    let functions = flame_profile::top(&profile, &view);
    if args.json {
        terminal::print_json(&to_json(
            &profile,
            &view,
            &functions,
            args.limit.unwrap_or(usize::MAX),
        ))?;
    } else {
        let limit = args.limit.unwrap_or(DEFAULT_ROWS);
        terminal::print(|output| write_table(&profile, &view, &functions, limit, output))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn to_json(
    profile: &Profile,
    view: &View,
    functions: &[FunctionWeight],
    limit: usize,
) -> serde_json::Value {
    let functions = functions.iter().take(limit).map(
        |it| json!({ "function": it.function, "self": it.self_weight, "total": it.total_weight }),
    );
    json!({
        "metric": profile.metrics()[view.metric].name,
        "total": profile.total(view.metric),
        "seconds": profile.duration.map(|duration| duration.as_secs_f64()),
        "functions": functions.collect::<Vec<_>>(),
    })
}

fn write_table(
    profile: &Profile,
    view: &View,
    functions: &[FunctionWeight],
    limit: usize,
    output: &mut dyn Write,
) -> io::Result<()> {
    let (metric, total) = (&profile.metrics()[view.metric], profile.total(view.metric));
    let shown = &functions[..limit.min(functions.len())];
    let weights = shown
        .iter()
        .flat_map(|it| [it.self_weight, it.total_weight]);
    let width = weights
        .map(|weight| metric.describe(weight).chars().count())
        .fold(5, usize::max);
    let cell = |weight| {
        format!(
            "{:>6.2}%  {:>width$}",
            percent(weight, total),
            metric.describe(weight)
        )
    };

    writeln!(
        output,
        "  SELF%  {:>width$}   TOTAL%  {:>width$}  FUNCTION",
        "SELF", "TOTAL"
    )?;
    for it in shown {
        writeln!(
            output,
            "{}  {}  {}",
            cell(it.self_weight),
            cell(it.total_weight),
            it.function
        )?;
    }
    if let more @ 1.. = functions.len() - shown.len() {
        writeln!(output, "… and {more} more; see them with --limit")?;
    }
    write!(output, "\nTotal: {}", metric.describe(total))?;
    if let (Some(duration), Some(time)) = (profile.duration, profile.metric_index(Metric::TIME)) {
        write!(
            output,
            ", {:.3} cores",
            profile.total(time) / duration.as_nanos() as f64
        )?;
    }
    writeln!(output)
}
