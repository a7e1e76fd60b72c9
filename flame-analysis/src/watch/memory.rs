//! What counts as a leak, and the processes that were killed for lack of memory.

use flame_profile::{Measure, Profile, StackId, memory_marker};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::level::{Level, Step};
use super::subject::{Subject, Subjects};

/// In gigabytes. A heap that grows once and by less has only met more work.
const LARGE_STEP: f64 = 0.1;

/// As parts of the step: how high each quarter of the recent time must be, and how much higher than
/// the one before for the size to be growing.
const LEAST_HEIGHT: f64 = 0.2;
const LEAST_RISE: f64 = 0.04;

/// Whether the size has kept growing throughout `recent`, or has doubled and stayed.
pub(super) fn has_stayed(step: &Step, recent: &[Level]) -> bool {
    let quarter = |it: usize| &recent[it * recent.len() / 4..(it + 1) * recent.len() / 4];
    let heights = [0, 1, 2, 3].map(|it| step.height(quarter(it)));
    let is_growing = heights.windows(2).all(|it| it[1] - it[0] >= LEAST_RISE);
    let is_large = step.size() >= LARGE_STEP.max(step.values[0]);
    heights.iter().all(|&it| it >= LEAST_HEIGHT) && (is_growing || is_large)
}

/// The position from which on the size has been above the usual.
pub(super) fn onset(step: &Step, levels: &[Level]) -> usize {
    let last_usual = levels
        .iter()
        .rposition(|it| step.height(&[*it]) < LEAST_RISE);
    last_usual.map_or(0, |it| (it + 1).min(levels.len() - 1))
}

fn last_frame(profile: &Profile, stack: StackId) -> &str {
    let frame = profile.pop(stack).map(|it| profile.frame(it.1));
    frame.map_or("", |it| profile.name(it.function))
}

/// For each row, whether it is anything but a service's own resident memory.
pub(super) fn other_rows(profile: &Profile) -> Vec<bool> {
    let others = [
        memory_marker::SHARED,
        memory_marker::TOUCHED,
        memory_marker::KILLED,
    ];
    let rows = profile.rows();
    rows.map(|it| others.contains(&last_frame(profile, it.stack)))
        .collect()
}

/// How many processes each subject has lost in a stored window.
pub(super) fn kills(window: &Profile) -> IndexMap<Subject, u32, RandomState> {
    debug_assert_eq!(window.metrics(), Measure::Cpu.metrics());
    let (mut kills, mut subjects) = (IndexMap::default(), None);
    let rows = window.rows().enumerate();
    for (place, row) in rows.filter(|it| last_frame(window, it.1.stack) == memory_marker::KILLED) {
        let subjects = subjects.get_or_insert_with(|| Subjects::of(window));
        if let Some((subject, _)) =
            subjects.of_rows[place].and_then(|it| subjects.all.get_index(it))
        {
            let count = (row.values[1] / memory_marker::WEIGHT_OF_A_KILL).round() as u32;
            *kills.entry(subject.clone()).or_default() += count;
        }
    }
    kills
}
