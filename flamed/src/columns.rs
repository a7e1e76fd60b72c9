//! The columns of waits and memory. The store keeps both as it keeps CPU time: a count, and
//! nanoseconds times a level.

use std::collections::BTreeMap;

use flame_profile::{Measure, Profile, StackCopies, StackId, label, memory_marker};
use flame_store::{Answer, SECOND, Span};

/// Memory is stored in steps of so many bytes for a second, which takes far less room.
const MEMORY_STEP: f64 = (1 << 18) as f64;
/// Waits are stored in whole microseconds, as answers and the fleet's tables have them.
const WAIT_STEP_NS: f64 = 1e3;

/// So many processes of a service were killed for lack of memory, some time in a span.
pub struct Kills {
    pub span: Span,
    pub service: String,
    pub count: u32,
}

/// For the waits of `--offcpu-budget`, which come with the columns of an answer.
pub fn traced_waits_as_stored(profile: &mut Profile) {
    profile.convert(Measure::Cpu.metrics().into(), |values| {
        (values[0], values[1]) = (values[1].round(), (values[0] * 1e3).round());
    });
}

pub fn round_waits(profile: &mut Profile) {
    profile.convert(Measure::Cpu.metrics().into(), |values| {
        values[1] = (values[1] / WAIT_STEP_NS).round() * WAIT_STEP_NS;
    });
}

pub fn round_memory(profile: &mut Profile) {
    profile.convert(Measure::Cpu.metrics().into(), |values| {
        values[0] = (values[1] / MEMORY_STEP).round();
        values[1] = values[0] * MEMORY_STEP;
    });
}

/// Gives an answer the columns of its measure, and takes out the kills that it holds.
pub fn as_answered(answer: &mut Answer, measure: Measure) -> Vec<Kills> {
    if measure != Measure::Cpu {
        answer.drop_variances();
    }
    match measure {
        Measure::Cpu => {}
        Measure::Waits => waits_as_answered(&mut answer.profile),
        Measure::Memory => {
            let kills = kills(answer);
            let moved;
            (answer.profile, moved) = memory_as_answered(&answer.profile);
            for (_, slice) in answer.slices.values_mut() {
                slice.move_rows(&moved);
            }
            return kills;
        }
    }
    Vec::new()
}

fn waits_as_answered(profile: &mut Profile) {
    profile.convert(Measure::Waits.metrics().into(), |values| {
        (values[0], values[1]) = ((values[1] / 1e3).round(), values[0]);
    });
}

/// With the new position of each row that is of resident memory.
fn memory_as_answered(stored: &Profile) -> (Profile, Vec<Option<u32>>) {
    let mut shown = Profile::new(Measure::Memory.metrics().into());
    shown.duration = stored.duration;
    let seconds = stored.duration.unwrap_or_default().as_secs_f64();
    let mut stacks = StackCopies::new(stored.stack_count());
    let moved = stored.rows().map(|row| {
        let (stack, values) = match last_frame(stored, row.stack) {
            Some((_, memory_marker::KILLED)) => return None,
            Some((callers, memory_marker::TOUCHED)) => (callers, [0.0, row.values[1]]),
            _ => (row.stack, [(row.values[1] / seconds).round(), 0.0]),
        };
        (row.values[1] > 0.0).then_some(())?;
        let labels = shown.intern_labels(stored.labels(row.labels));
        let stack = stacks.copy(stored, stack, StackId::EMPTY, |callers, frame| {
            let frame = shown.adopt_frame(stored, stored.frame(frame));
            shown.push(callers, frame)
        });
        Some(shown.add_at(None, labels, stack, &values) as u32).filter(|_| values[1] == 0.0)
    });
    let moved = moved.collect();
    (shown, moved)
}

fn last_frame(profile: &Profile, stack: StackId) -> Option<(StackId, &str)> {
    let (callers, frame) = profile.pop(stack)?;
    Some((callers, profile.name(profile.frame(frame).function)))
}

/// The service and the weight of each row of kills, by its position.
pub fn killed(stored: &Profile) -> BTreeMap<u32, (&str, f64)> {
    let killed = (0..).zip(stored.rows()).filter_map(|(position, row)| {
        last_frame(stored, row.stack).filter(|it| it.1 == memory_marker::KILLED)?;
        let name = [label::SERVICE, label::COMM].map(|key| stored.label(row.labels, key));
        Some((
            position,
            (name[0].or(name[1]).unwrap_or_default(), row.values[1]),
        ))
    });
    killed.collect()
}

fn kills(answer: &Answer) -> Vec<Kills> {
    let killed = killed(&answer.profile);
    let mut weights: BTreeMap<_, f64> = BTreeMap::new();
    let mut add = |span: Span, service, weight| {
        *weights.entry((span.start, span.end, service)).or_default() += weight;
    };
    for (span, slice) in answer.slices.values() {
        for (row, seconds) in &slice.rows {
            (killed.get(row)).inspect(|it| add(*span, it.0, f64::from(*seconds) * SECOND as f64));
        }
    }
    if let Some(span) = answer.resolved.filter(|_| answer.slices.is_empty()) {
        killed.values().for_each(|it| add(span, it.0, it.1));
    }
    let kills = weights
        .into_iter()
        .map(|((start, end, service), weight)| Kills {
            span: Span { start, end },
            service: service.into(),
            count: (weight / memory_marker::WEIGHT_OF_A_KILL).round() as u32,
        });
    kills.collect()
}

#[cfg(test)]
mod tests {
    use flame_profile::LabelsId;

    use super::*;

    #[test]
    fn waits_are_stored_as_a_count_and_nanoseconds() {
        let mut profile = Profile::new(Measure::Waits.metrics().into());
        profile.add(LabelsId::EMPTY, StackId::EMPTY, &[1500.0, 3.0]);
        traced_waits_as_stored(&mut profile);
        assert_eq!(profile.rows().next().unwrap().values, [3.0, 1_500_000.0]);
        waits_as_answered(&mut profile);
        assert_eq!(profile.rows().next().unwrap().values, [1500.0, 3.0]);
    }
}
