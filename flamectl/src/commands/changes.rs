//! `flamectl changes`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use flame_profile::View;
use flame_profile::changes::{self, Shift};
use flame_profile::diff::Basis;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::daemon::Address;
use crate::lens::{Lens, LensArgs};
use crate::source::{self, Coverage, Loader, SourceArgs};
use crate::terminal;
use crate::time::{Clock, Range, RangeSpec};

/// A day in slices of ten minutes.
const SLICES: u32 = 144;
const FEWEST_SLICES: usize = 6;

/// Each closer look cuts the two slices on either side of a moment into this many.
const CLOSER_SLICES: u32 = 40;
const CLOSER_LOOKS: usize = 4;
const CLOSE_ENOUGH: SignedDuration = SignedDuration::from_secs(10);

/// Shifts that are at most this many slices after the first are one event.
const SAME_EVENT: usize = 2;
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

/// The functions that shifted at one moment, the largest change first.
struct Event {
    at: Timestamp,
    shifts: Vec<Shift>,
}

pub fn run(args: Args, address: &Address) -> Result<ExitCode> {
    let mut lens = Lens::from(args.lens);
    args.input.narrow(&mut lens);
    let mut loader = args.input.loader(address, &lens);
    loader.detail.slices = SLICES;
    let clock = Clock::system();
    let (profile, coverage) = loader.query(loader.resolve(args.range)?)?;
    coverage.report("", &clock);
    if profile.is_empty() {
        bail!(
            "no samples: {}",
            loader.advice_on_no_samples(coverage.is_incomplete)
        );
    }
    if coverage.slices.len() < FEWEST_SLICES {
        bail!(
            "a shift needs {FEWEST_SLICES} windows of the host's own samples to show; give a longer range"
        );
    }
    let (profile, view) = (lens.select(&profile)?, lens.view(&profile)?);
    let mut groups = simultaneous(changes::find(&profile, &coverage.slices, &view));
    let omitted = groups.len().saturating_sub(args.limit);
    groups.truncate(args.limit);

    loader.detail.slices = CLOSER_SLICES;
    let mut events = Vec::new();
    for shifts in groups {
        let at = moment(&shifts, &coverage, &loader, &lens, &view)?;
        events.push(Event { at, shifts });
    }
    events.sort_by_key(|event| event.at);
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

fn size(shift: &Shift) -> f64 {
    (shift.after - shift.before).abs()
}

/// Groups shifts that are in order of time. The largest comes first, in each group and of them.
fn simultaneous(shifts: Vec<Shift>) -> Vec<Vec<Shift>> {
    let mut groups: Vec<Vec<Shift>> = Vec::new();
    for shift in shifts {
        let rise = shift.after > shift.before;
        // The start and the end of a short episode are two events.
        let undoes = |other: &Shift| {
            other.function == shift.function && (other.after > other.before) != rise
        };
        match groups.last_mut() {
            Some(group)
                if shift.slice <= group[0].slice + SAME_EVENT && !group.iter().any(undoes) =>
            {
                group.push(shift);
            }
            _ => groups.push(vec![shift]),
        }
    }
    for group in &mut groups {
        *group = joined(std::mem::take(group));
        group.sort_by(|a, b| size(b).total_cmp(&size(a)));
    }
    groups.sort_by(|a, b| size(&b[0]).total_cmp(&size(&a[0])));
    groups
}

/// A step within a slice can look like two, with that slice as a level between them.
fn joined(shifts: Vec<Shift>) -> Vec<Shift> {
    let mut joined: Vec<Shift> = Vec::new();
    for shift in shifts {
        match joined.iter_mut().find(|it| it.function == shift.function) {
            Some(earlier) => earlier.after = shift.after,
            None => joined.push(shift),
        }
    }
    joined
}

/// Asks for ever finer slices around the shifts, until the store has no finer ones.
fn moment(
    shifts: &[Shift],
    coverage: &Coverage,
    loader: &Loader,
    lens: &Lens,
    view: &View,
) -> Result<Timestamp> {
    let (mut ranges, mut slice) = (coverage.slice_ranges.clone(), shifts[0].slice);
    for _ in 0..CLOSER_LOOKS {
        let near = &ranges[slice.saturating_sub(2)..ranges.len().min(slice + 2)];
        if near
            .iter()
            .all(|it| it.end.duration_since(it.start) <= CLOSE_ENOUGH)
        {
            break;
        }
        let (start, end) = (near[0].start, near[near.len() - 1].end);
        let (profile, closer) = loader.query(Range { start, end })?;
        let profile = lens.selection.apply(&profile);
        match changes::place(shifts, &profile, &closer.slices, view) {
            Some(placed) if closer.slices.len() > near.len() => {
                (ranges, slice) = (closer.slice_ranges, placed)
            }
            _ => break,
        }
    }
    Ok(ranges[slice].start)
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
