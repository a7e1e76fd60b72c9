//! Moving stacks into a new profile, under new roots and without some frames.

use super::{Selection, push_marker};
use crate::{Frame, FrameId, FrameKind, Profile, StackId};

/// Stands for a stack of which nothing else is left.
const ALL_HIDDEN: &str = "[hidden]";

pub(crate) struct Copier<'a> {
    source: &'a Profile,
    pub target: Profile,
    merges_recursion: bool,
    /// By frame of the source.
    fates: Vec<Fate>,
    /// By stack of the source: the root under which it was last copied, and that copy.
    copies: Vec<(StackId, StackId)>,
    missing: Vec<(StackId, FrameId)>,
}

#[derive(Clone, Copy)]
struct Fate {
    /// `None` if the frame is hidden.
    copy: Option<FrameId>,
    drops_callers: bool,
}

impl<'a> Copier<'a> {
    pub fn new(source: &'a Profile, selection: &Selection) -> Self {
        let mut target = Profile::new(source.metrics().to_vec());
        target.duration = source.duration;
        target.thinning = selection.thinning(source.thinning);
        if source.keeps_order() {
            target.keep_order();
        }
        let fates = source.frame_table().map(|frame| Fate {
            copy: (!selection.hides(source, frame)).then(|| target.adopt_frame(source, frame)),
            drops_callers: (selection.skip_after.iter())
                .any(|it| it == source.name(frame.function)),
        });
        Self {
            source,
            merges_recursion: selection.merge_recursion,
            fates: fates.collect(),
            target,
            copies: vec![(StackId::NONE, StackId::EMPTY); source.stack_table().len() + 1],
            missing: Vec::new(),
        }
    }

    pub fn copy(&mut self, root: StackId, stack: StackId) -> StackId {
        let (mut prefix, mut copy) = (stack, root);
        while let Some((callers, frame)) = self.source.pop(prefix) {
            let (last_root, last_copy) = self.copies[prefix.index()];
            if last_root == root {
                copy = last_copy;
                break;
            }
            self.missing.push((prefix, frame));
            prefix = callers;
        }
        while let Some((prefix, frame)) = self.missing.pop() {
            let fate = self.fates[frame.index()];
            if fate.drops_callers {
                copy = StackId::EMPTY;
            }
            if let Some(frame) = fate.copy
                && !(self.merges_recursion && self.recurses(copy, frame))
            {
                copy = self.target.push(copy, frame);
            }
            self.copies[prefix.index()] = (root, copy);
        }
        if copy == StackId::EMPTY && stack != StackId::EMPTY {
            return push_marker(&mut self.target, copy, ALL_HIDDEN);
        }
        copy
    }

    fn recurses(&self, callers: StackId, callee: FrameId) -> bool {
        let identity = |frame| {
            let frame: &Frame = self.target.frame(frame);
            let script = (frame.kind == FrameKind::Interpreted).then_some(frame.file);
            (frame.function, frame.kind, frame.inlined, script)
        };
        (self.target.pop(callers)).is_some_and(|(_, caller)| identity(caller) == identity(callee))
    }
}
