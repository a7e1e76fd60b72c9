//! What a selection cannot know of stacks that have `[shortened]` for some of their callers.

use super::{GroupBy, Selection};
use crate::{Frame, Profile, SHORTENED, label};

/// What the frames of a stack so far say of its missing callers.
#[derive(Clone, Copy, Default)]
struct Gap {
    exists: bool,
    /// Whether every frame after the last gap is hidden, so that the innermost one left is unknown.
    is_innermost: bool,
}

impl Selection {
    /// The weight in a column of the rows whose place in the result depends on what shortening left
    /// out: callers, and the ids of minor threads.
    pub fn unknowable_weight(&self, source: &Profile, column: usize) -> f64 {
        let is_marker = |frame: &Frame| source.name(frame.function) == SHORTENED;
        if !source.frame_table().any(is_marker) {
            return 0.0;
        }
        let steps = (source.frame_table()).map(|frame| {
            let starts_anew = (self.skip_after.iter()).any(|it| it == source.name(frame.function));
            (is_marker(frame), self.hides(source, frame), starts_anew)
        });
        let steps: Vec<_> = steps.collect();
        let (mut gaps, mut has_start) = (vec![Gap::default()], vec![false]);
        for (callers, frame) in source.stack_table() {
            let (gap, (is_marker, is_hidden, starts_anew)) =
                (gaps[callers.index()], steps[frame.index()]);
            gaps.push(Gap {
                exists: gap.exists || is_marker,
                is_innermost: is_marker || (gap.is_innermost && is_hidden),
            });
            has_start.push(starts_anew || (has_start[callers.index()] && !is_marker));
        }
        let matches = self.stack_matches(source);
        let ids = self.group_by.iter().filter_map(|root| match root {
            GroupBy::Pid | GroupBy::Tid => Some(label::PID),
            GroupBy::Thread => Some(label::THREAD),
            _ => None,
        });
        let services = self.services_of(source);
        let mut roots = Profile::new(Vec::new());
        let mut groups = foldhash::HashMap::default();
        let unknowable = source.rows().filter(|row| {
            let group = groups.entry(row.labels);
            let group =
                group.or_insert_with(|| self.group(source, &services, row.labels, &mut roots));
            let Some((_, _, in_root)) = *group else {
                return false;
            };
            let (gap, found) = (gaps[row.stack.index()], matches[row.stack.index()]);
            let lacks_focus = self.focus.is_some() && !found.focus && !in_root.focus;
            if found.ignore || in_root.ignore || (lacks_focus && !gap.exists) {
                return false;
            }
            let lacks_start = !self.skip_after.is_empty() && !has_start[row.stack.index()];
            (gap.exists && (lacks_focus || lacks_start || self.ignore.is_some()))
                || (gap.is_innermost && self.looks_at_frames())
                || (ids.clone()).any(|key| source.label(row.labels, key).is_none())
        });
        unknowable.fold(0.0, |sum, row| sum + row.values[column])
    }
}
