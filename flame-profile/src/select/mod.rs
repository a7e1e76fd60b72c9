//! Narrowing a profile down, and choosing its root frames.

mod copier;
mod group;
mod labels;
mod matcher;
mod origin;
mod parts;
mod pattern;
mod service;
mod shortened;

use foldhash::HashMap;

pub(crate) use copier::Copier;
pub use group::GroupBy;
pub use labels::LabelFilter;
pub use matcher::{Comparison, LabelMatcher};
pub use origin::{has_known_origin, is_in_standard_library, is_library, is_system};
pub use pattern::Pattern;
pub use service::Services;

use crate::Slice;
use crate::thin::{Exact, Thinning};
use crate::{Frame, FrameKind, LabelsId, Profile, StackId, Step, label};

/// Which stacks to keep, and what to put at their roots.
///
/// A pattern matches a frame if it matches the function's name, with or without its suffix.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// A row must pass one filter for each key that is named here.
    pub labels: Vec<LabelFilter>,
    /// Keeps only these services. A word of a name will do, as `nginx` does for `nginx.service`.
    pub services: Vec<String>,
    /// Keeps only the stacks with a matching frame.
    pub focus: Option<Pattern>,
    /// Drops the stacks with a matching frame.
    pub ignore: Option<Pattern>,
    /// Removes matching frames; their self weight goes to their callers.
    pub hide: Option<Pattern>,
    /// Removes the frames of the kernel, the loader, and the C and C++ standard libraries.
    pub hide_system: bool,
    /// Removes the frames of all shared libraries, and of the packages of scripting languages.
    pub hide_libraries: bool,
    /// Starts each stack at the innermost function of one of these names, without any root frame.
    pub skip_after: Vec<String>,
    /// Keeps one frame of a function that calls itself directly.
    pub merge_recursion: bool,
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
        self.apply_with_slices(source, &mut [])
    }

    /// The same for a profile that sums `slices`, which then refer to the rows of the new one.
    pub fn apply_with_slices(&self, source: &Profile, slices: &mut [Slice]) -> Profile {
        if self.changes_nothing(source) {
            return source.clone();
        }
        let matches =
            (self.focus.is_some() || self.ignore.is_some()).then(|| self.stack_matches(source));
        let mut copier = Copier::new(source, self);
        let services = self.services_of(source);
        let mut groups: HashMap<LabelsId, Option<(LabelsId, StackId, Matches)>> =
            HashMap::default();

        let mut moved = vec![None; slices.first().map_or(0, |_| source.rows().len())];
        for (place, Step { at, row }) in source.steps().enumerate() {
            let found =
                (matches.as_ref()).map_or_else(Matches::default, |it| it[row.stack.index()]);
            let group = groups
                .entry(row.labels)
                .or_insert_with(|| self.group(source, &services, row.labels, &mut copier.target));
            if let Some((labels, root, in_root)) = *group
                && !(found.ignore || in_root.ignore)
                && (self.focus.is_none() || found.focus || in_root.focus)
            {
                let stack = copier.copy(root, row.stack);
                let position = copier.target.add_at(at, labels, stack, row.values);
                if let Some(moved) = moved.get_mut(place) {
                    *moved = Some(position as u32);
                }
            }
        }
        for slice in slices {
            slice.move_rows(&moved);
            slice.thinning = self.thinning(slice.thinning);
        }
        copier.target
    }

    /// Whether the result would be a copy of `source`.
    pub fn changes_nothing(&self, source: &Profile) -> bool {
        let is_unlabelled = || source.rows().all(|row| row.labels == LabelsId::EMPTY);
        !self.has_label_filters()
            && !self.looks_at_frames()
            && (self.group_by.is_empty() || is_unlabelled())
    }

    /// Whether rows are chosen by who ran them.
    pub fn has_label_filters(&self) -> bool {
        !self.labels.is_empty() || !self.services.is_empty()
    }

    /// Whether the result depends on the labels that [`Services`] reads.
    pub fn looks_at_services(&self) -> bool {
        !self.services.is_empty() || self.group_by.contains(&GroupBy::Service)
    }

    fn services_of(&self, source: &Profile) -> Services {
        match self.looks_at_services() {
            true => Services::of(source),
            false => Services::default(),
        }
    }

    /// Whether the result depends on the callers in a stack, and not only on its labels.
    pub fn looks_at_frames(&self) -> bool {
        [&self.focus, &self.ignore, &self.hide]
            .iter()
            .any(|pattern| pattern.is_some())
            || self.hide_system
            || self.hide_libraries
            || self.merge_recursion
            || !self.skip_after.is_empty()
    }

    /// Whether rows with these labels get the roots of `group_by`. A file without process names
    /// has its roots in its stacks.
    pub fn chooses_roots(&self, source: &Profile, labels: LabelsId) -> bool {
        let has = |key| source.label(labels, key).is_some();
        has(label::COMM) || self.group_by.iter().any(|group| has(group.label()))
    }

    /// The thinning of the result, in which less may be exact than in its source.
    pub fn thinning(&self, of_source: Thinning) -> Thinning {
        let splits_tasks = (self.group_by.iter()).any(|it| label::TASKS.contains(&it.label()));
        let exact = if self.focus.is_some() || self.ignore.is_some() || splits_tasks {
            Exact::Nothing
        } else if self.looks_at_frames() {
            Exact::Totals
        } else {
            Exact::SelfWeights
        };
        Thinning {
            exact: exact.min(of_source.exact),
            ..of_source
        }
    }

    fn hides(&self, profile: &Profile, frame: &Frame) -> bool {
        is_match(self.hide.as_ref(), profile, frame)
            || (self.hide_system && origin::is_system(profile, frame))
            || (self.hide_libraries && origin::is_library(profile, frame))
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
        services: &Services,
        labels: LabelsId,
        target: &mut Profile,
    ) -> Option<(LabelsId, StackId, Matches)> {
        let is_meant = |wanted: &String| services.is_meant(wanted, source, labels);
        let is_wanted = self.services.is_empty() || self.services.iter().any(is_meant);
        let matchers = LabelFilter::matchers(&self.labels, false);
        if !is_wanted || !matchers.iter().all(|it| it.passes(source.labels(labels))) {
            return None;
        }
        let (mut root, mut found) = (StackId::EMPTY, Matches::default());
        if self.chooses_roots(source, labels) {
            for group in &self.group_by {
                let name = group.root_name(source, services, labels);
                let matches = |pattern: &Option<Pattern>| {
                    pattern.as_ref().is_some_and(|it| it.is_match(&name))
                };
                found.focus |= matches(&self.focus);
                found.ignore |= matches(&self.ignore);
                if !matches(&self.hide) {
                    root = push_marker(target, root, &name);
                }
            }
        }
        Some((target.intern_labels(source.labels(labels)), root, found))
    }
}

fn push_marker(profile: &mut Profile, callers: StackId, name: &str) -> StackId {
    let name = profile.intern_name(name);
    let frame = profile.intern_frame(Frame::new(name, FrameKind::Marker));
    profile.push(callers, frame)
}

fn is_match(pattern: Option<&Pattern>, profile: &Profile, frame: &Frame) -> bool {
    pattern.is_some_and(|it| it.matches_frame(profile, frame))
}
