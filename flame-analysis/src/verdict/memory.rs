//! Which service holds more memory or less, and which call first touched it.

use flame_profile::{Measure, memory_marker};

use super::parts::{Part, function_of, kind_of, parts_by};
use super::report::{Judgement, Kind, Verdict};
use crate::sides::Sides;

const MEBIBYTE: f64 = (1 << 20) as f64 / Measure::GIGABYTE;

/// A smaller change is worth no sentence.
const LEAST_CHANGE: f64 = 24.0 * MEBIBYTE;
const LEAST_SHARE: f64 = 0.25;
/// A change as large as this needs only the smaller share.
const LARGE_CHANGE: f64 = 512.0 * MEBIBYTE;
const LEAST_SHARE_IF_LARGE: f64 = 0.05;
/// Programs come and go all the time.
const LEAST_NEWCOMER: f64 = 128.0 * MEBIBYTE;

/// A call with so much of a change explains it, and one with less is only the likeliest.
const EXPLAINING_SHARE: f64 = 0.5;
const LIKELY_SHARE: f64 = 0.2;

pub(super) fn judge(sides: &Sides) -> Judgement {
    let mut judgement = Judgement::new(sides);
    // The kernel takes the pages of files back when it needs them.
    let is_own = |side, row| sides.tree.name(sides.cause(side, row).0) != memory_marker::SHARED;
    let wholes = parts_by(sides, |side, row| is_own(side, row).then_some(()));
    let calls = parts_by(sides, |side, row| function_of(sides, side, row));
    let mut extremes = vec![[None::<&Part>; 2]; sides.roster.services.len()];
    for (&(service, _), call) in &calls {
        let known = &mut extremes[service][usize::from(call.delta() >= 0.0)];
        *known = known
            .filter(|it| it.delta().abs() >= call.delta().abs())
            .or(Some(call));
    }
    for (&(number, ()), whole) in &wholes {
        let service = &sides.roster.services[number];
        let kind = match service.weights {
            [0.0, _] => Kind::New,
            [_, 0.0] => Kind::Gone,
            _ => kind_of(whole.delta()),
        };
        let share = |call: &Part| call.delta() / whole.delta();
        let call = extremes[number][usize::from(whole.delta() >= 0.0)];
        let call = call.filter(|it| share(it) >= LIKELY_SHARE && kind != Kind::Gone);
        let verdict = Verdict {
            culprit: call.and_then(|it| it.culprit(sides)),
            certain: call.is_none_or(|it| share(it) >= EXPLAINING_SHARE),
            latest: (whole.last_levels(1).next())
                .map(|it| it + service.weights[1] - whole.weights[1]),
            ..Verdict::of(service, sides.basis, kind)
        };
        let least = least_change(whole, kind);
        if whole.delta().abs() >= least && stayed(whole) >= least / 2.0 {
            call.filter(|_| verdict.certain)
                .unwrap_or(whole)
                .tell(verdict, &mut judgement);
        } else {
            if whole.delta() >= least {
                (judgement.lookout.bursts).push((service.name.clone(), whole.delta()));
            }
            judgement.unproven.push(verdict);
        }
    }
    judgement
}

fn least_change(whole: &Part, kind: Kind) -> f64 {
    let smaller = whole.weights[0].min(whole.weights[1]);
    match kind {
        Kind::New | Kind::Gone => LEAST_NEWCOMER,
        _ => (LEAST_SHARE * smaller)
            .clamp(LEAST_CHANGE, LARGE_CHANGE)
            .max(LEAST_SHARE_IF_LARGE * smaller),
    }
}

/// How far the end of the second side is from all that the first has seen. A heap that is collected
/// now and then, or a job that has given its memory back, is not far.
fn stayed(whole: &Part) -> f64 {
    let sign = whole.delta().signum();
    let furthest = whole.levels(0).map(|it| sign * it).fold(f64::MIN, f64::max);
    let nearest = whole
        .last_levels(1)
        .map(|it| sign * it)
        .fold(f64::MAX, f64::min);
    nearest - furthest
}
