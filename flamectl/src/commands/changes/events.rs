//! From the shifts of single functions to events, each placed as closely as the store allows.

use anyhow::Result;
use flame_analysis::changes::{self, Shift};
use flame_profile::{Profile, View};
use jiff::{SignedDuration, Timestamp};

use crate::lens::Lens;
use crate::source::{Coverage, Loader};
use crate::time::Range;

/// A day in slices of ten minutes.
pub const SLICES: u32 = 144;
pub const FEWEST_SLICES: usize = 6;

/// Each closer look cuts the two slices on either side of a moment into this many.
const CLOSER_SLICES: u32 = 40;
const CLOSER_LOOKS: usize = 4;
const CLOSE_ENOUGH: SignedDuration = SignedDuration::from_secs(10);

/// Shifts that are at most this many slices after the first are one event.
const SAME_EVENT: usize = 2;

/// The functions that shifted at one moment, the largest change first.
pub struct Event {
    pub at: Timestamp,
    pub shifts: Vec<Shift>,
}

/// The `limit` largest events of a profile that has passed `lens`, in order of time, and how many
/// more there are.
pub fn find(
    profile: &Profile,
    coverage: &Coverage,
    loader: &mut Loader,
    lens: &Lens,
    limit: usize,
) -> Result<(Vec<Event>, usize)> {
    let view = lens.view(profile)?;
    let mut groups = simultaneous(changes::find(profile, &coverage.slices, &view));
    let omitted = groups.len().saturating_sub(limit);
    groups.truncate(limit);

    loader.detail.slices = CLOSER_SLICES;
    let mut events = Vec::new();
    for shifts in groups {
        let at = moment(&shifts, coverage, loader, lens, &view)?;
        events.push(Event { at, shifts });
    }
    events.sort_by_key(|event| event.at);
    Ok((events, omitted))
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
        let (profile, mut closer) = loader.query(Range { start, end })?;
        let profile = lens
            .selection
            .apply_with_slices(&profile, &mut closer.slices);
        match changes::place(shifts, &profile, &closer.slices, view) {
            Some(placed) if closer.slices.len() > near.len() => {
                (ranges, slice) = (closer.slice_ranges, placed)
            }
            _ => break,
        }
    }
    Ok(ranges[slice].start)
}
