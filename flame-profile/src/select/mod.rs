//! Narrowing a profile down, and choosing its root frames.

mod group;
mod labels;

use foldhash::HashMap;
use regex::Regex;

pub use group::GroupBy;
pub use labels::LabelFilter;

use crate::{Frame, FrameId, FrameKind, LabelsId, Profile, StackId, Step, View, label};

/// Stands for a stack of which nothing else is left.
const ALL_HIDDEN: &str = "[hidden]";

/// Which stacks to keep, and what to put at their roots.
///
/// A pattern matches a frame if it matches the function's name, with or without its suffix.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// A row must pass one filter for each key that is named here.
    pub labels: Vec<LabelFilter>,
    /// Keeps only the stacks with a matching frame.
    pub focus: Option<Regex>,
    /// Drops the stacks with a matching frame.
    pub ignore: Option<Regex>,
    /// Removes matching frames; their self weight goes to their callers.
    pub hide: Option<Regex>,
    /// The frames to put at the root, outermost first. Rows without labels get none.
    pub group_by: Vec<GroupBy>,
}

/// Which patterns match a frame, or any frame of a stack.
#[derive(Clone, Copy, Default)]
struct Matches {
    focus: bool,
    ignore: bool,
}

impl Selection {
    /// The chosen part of `source`, with its columns, labels and duration.
    pub fn apply(&self, source: &Profile) -> Profile {
        let matches = self.stack_matches(source);
        let mut copier = Copier::new(source, self.hide.as_ref());
        let mut groups: HashMap<LabelsId, Option<(LabelsId, StackId)>> = HashMap::default();

        for Step { at, row } in source.steps() {
            let found = matches[row.stack.index()];
            if found.ignore || (self.focus.is_some() && !found.focus) {
                continue;
            }
            let group = groups
                .entry(row.labels)
                .or_insert_with(|| self.group(source, row.labels, &mut copier.target));
            if let Some((labels, root)) = *group {
                let stack = copier.copy(root, row.stack);
                copier.target.add_at(at, labels, stack, row.values);
            }
        }
        copier.target
    }

    fn stack_matches(&self, source: &Profile) -> Vec<Matches> {
        let frames: Vec<Matches> = (source.frame_table())
            .map(|frame| Matches {
                focus: is_match(self.focus.as_ref(), source, frame),
                ignore: is_match(self.ignore.as_ref(), source, frame),
            })
            .collect();
        let mut stacks = vec![Matches::default()];
        for (callers, frame) in source.stack_table() {
            let (callers, frame) = (stacks[callers.index()], frames[frame.index()]);
            stacks.push(Matches {
                focus: callers.focus || frame.focus,
                ignore: callers.ignore || frame.ignore,
            });
        }
        stacks
    }

    /// The labels and root frames in `target` for rows with these labels, if they are kept.
    fn group(
        &self,
        source: &Profile,
        labels: LabelsId,
        target: &mut Profile,
    ) -> Option<(LabelsId, StackId)> {
        if !labels::pass(&self.labels, source, labels) {
            return None;
        }
        let mut root = StackId::EMPTY;
        // An import without process names has its roots in its stacks, as its file had.
        let has = |key| source.label(labels, key).is_some();
        if labels != LabelsId::EMPTY && (has(label::COMM) || !has(label::IMPORT)) {
            for group in &self.group_by {
                root = push_marker(target, root, &group.root_name(source, labels));
            }
        }
        Some((target.intern_labels(source.labels(labels)), root))
    }
}

/// Moves stacks under new roots, visiting a shared prefix once for each root.
struct Copier<'a> {
    source: &'a Profile,
    target: Profile,
    /// By frame of the source; `None` if hidden.
    frames: Vec<Option<FrameId>>,
    copied: HashMap<(StackId, StackId), StackId>,
}

impl<'a> Copier<'a> {
    fn new(source: &'a Profile, hide: Option<&Regex>) -> Self {
        let mut target = Profile::new(source.metrics().to_vec());
        target.duration = source.duration;
        if source.keeps_order() {
            target.keep_order();
        }
        let frames = (source.frame_table())
            .map(|frame| {
                (!is_match(hide, source, frame)).then(|| target.adopt_frame(source, frame))
            })
            .collect();
        Self {
            source,
            target,
            frames,
            copied: HashMap::default(),
        }
    }

    fn copy(&mut self, root: StackId, stack: StackId) -> StackId {
        let mut missing = Vec::new();
        let (mut prefix, mut copy) = (stack, root);
        while let Some((callers, frame)) = self.source.pop(prefix) {
            if let Some(&known) = self.copied.get(&(root, prefix)) {
                copy = known;
                break;
            }
            missing.push((prefix, frame));
            prefix = callers;
        }
        for (prefix, frame) in missing.into_iter().rev() {
            if let Some(frame) = self.frames[frame.index()] {
                copy = self.target.push(copy, frame);
            }
            self.copied.insert((root, prefix), copy);
        }
        if copy == StackId::EMPTY && stack != StackId::EMPTY {
            return push_marker(&mut self.target, copy, ALL_HIDDEN);
        }
        copy
    }
}

fn push_marker(profile: &mut Profile, callers: StackId, name: &str) -> StackId {
    let name = profile.intern_name(name);
    let frame = profile.intern_frame(Frame::new(name, FrameKind::Marker));
    profile.push(callers, frame)
}

fn is_match(pattern: Option<&Regex>, profile: &Profile, frame: &Frame) -> bool {
    pattern.is_some_and(|pattern| {
        pattern.is_match(profile.name(frame.function))
            || pattern.is_match(&View::default().frame_text(profile, frame))
    })
}
