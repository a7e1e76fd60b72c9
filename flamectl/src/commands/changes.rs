//! `flamectl changes`.

pub mod events;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use events::{Event, FEWEST_SLICES, SLICES};
use flame_analysis::changes::Shift;
use flame_analysis::diff::Basis;
use serde_json::{Value, json};

use crate::daemon::Address;
use crate::lens::{Lens, LensArgs};
use crate::source::{self, Coverage, SourceArgs};
use crate::terminal;
use crate::time::{Clock, Range, RangeSpec};
use crate::typed::Typed;
use crate::usage::Usage;

const FUNCTIONS_SHOWN: usize = 5;

#[derive(clap::Args)]
#[command(after_help = source::HELP)]
pub struct Args {
    /// The time range to search
    #[arg(default_value = "24h", value_parser = parse_range)]
    range: RangeSpec,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List only the N largest shifts
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    lens: LensArgs,
}

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    let mut lens = Lens::from(args.lens);
    args.input.narrow(&mut lens);
    let mut loader = args.input.loader(address, &lens, typed);
    if loader.detail.offcpu {
        bail!(Usage(
            "shifts are found in CPU time alone; compare waits with `diff --mode offcpu`".into()
        ));
    }
    (typed.only(&["metric"])).refuse("shifts are always in cores; leave it out")?;
    typed.only(&["group-by"]).refuse_if(
        typed.only(&["focus", "ignore", "hide"]).is_empty(),
        "shifts are of functions, whoever runs them; keep one process with --comm",
    )?;
    loader.detail.slices = SLICES;
    loader.detail.fewest_labels = true;
    let clock = Clock::system();
    let (profile, mut coverage) = loader.range(args.range)?;
    if profile.is_empty() {
        bail!(
            "no samples: {}",
            loader.advice_on_no_samples(coverage.is_incomplete, coverage.thinning.is_thinned())
        );
    }
    if coverage.slices.len() < FEWEST_SLICES {
        bail!(
            "a shift needs {FEWEST_SLICES} windows of the host's own samples to show; give a longer range"
        );
    }
    let profile = lens.select_with_slices(&profile, &mut coverage.slices)?;
    let (events, omitted) = events::find(&profile, &coverage, &mut loader, &lens, args.limit)?;
    if args.json {
        terminal::print_json(&report(&events, omitted, &coverage))?;
    } else {
        terminal::print(|output| write(&events, omitted, &clock, output))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn parse_range(text: &str) -> Result<RangeSpec, &'static str> {
    RangeSpec::parse(text).ok_or("expected a time range, such as 24h or 10:00..12:00")
}

fn report(events: &[Event], omitted: usize, coverage: &Coverage) -> Value {
    let change = |shift: &Shift| {
        json!({
            "function": shift.function,
            "before": shift.before,
            "after": shift.after,
            "delta": shift.after - shift.before,
        })
    };
    let event = |event: &Event| {
        let changes: Value = event.shifts.iter().map(change).collect();
        json!({ "at": event.at.to_string(), "changes": changes })
    };
    json!({
        "unit": "cores",
        "range": coverage.resolved.as_json(),
        "resolution": coverage.resolution.as_secs_f64(),
        "thinned": coverage.thinning.is_thinned(),
        "gaps": coverage.gaps.iter().map(Range::as_json).collect::<Value>(),
        "shifts": events.iter().map(event).collect::<Value>(),
        "omitted": omitted,
    })
}

fn write(
    events: &[Event],
    omitted: usize,
    clock: &Clock,
    output: &mut dyn Write,
) -> io::Result<()> {
    for Event { at, shifts } in events {
        writeln!(output, "{}", clock.show_moment(*at))?;
        for Shift {
            function,
            before,
            after,
            ..
        } in shifts.iter().take(FUNCTIONS_SHOWN)
        {
            let delta = Basis::Cores.describe_change(after - before);
            writeln!(output, "{delta:>14}  {before:.3} → {after:.3}  {function}")?;
        }
        if let more @ 1.. = shifts.len().saturating_sub(FUNCTIONS_SHOWN) {
            writeln!(
                output,
                "  … and {more} more functions; see them with --json"
            )?;
        }
    }
    match (events, omitted) {
        ([], 0) => writeln!(output, "No significant shift."),
        (_, 0) => Ok(()),
        _ => writeln!(
            output,
            "… and {omitted} smaller shifts; see them with --limit"
        ),
    }
}
