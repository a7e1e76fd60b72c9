//! Copying stacks from one tree to another, each caller once.

use super::{FrameId, Profile, StackId};

/// What has become of the stacks of one tree in another, whose stacks are `T`s.
pub struct StackCopies<T = StackId> {
    /// By stack of the source: the root under which it was last copied, and that copy.
    copies: Vec<Option<(T, T)>>,
    /// Kept for its allocation.
    missing: Vec<(usize, usize)>,
}

impl<T: Copy + PartialEq> StackCopies<T> {
    /// For a source with so many stacks besides the empty one.
    pub fn new(stack_count: usize) -> Self {
        Self {
            copies: vec![None; stack_count + 1],
            missing: Vec::new(),
        }
    }

    /// The copy of `stack` under `root`. `push` adds a frame of `source` to a copy of its callers.
    #[inline]
    pub fn copy(
        &mut self,
        source: &Profile,
        stack: StackId,
        root: T,
        mut push: impl FnMut(T, FrameId) -> T,
    ) -> T {
        let pop = |stack| {
            source
                .pop(StackId::new(stack))
                .map(|(up, it)| (up.index(), it.index()))
        };
        self.copy_numbered(pop, stack.index(), root, |up, it| {
            push(up, FrameId::new(it))
        })
    }

    /// The same from any tree, in which `pop` gives the numbers of a stack's callers and frame.
    #[inline]
    pub fn copy_numbered(
        &mut self,
        pop: impl Fn(usize) -> Option<(usize, usize)>,
        mut stack: usize,
        root: T,
        mut push: impl FnMut(T, usize) -> T,
    ) -> T {
        let mut copy = loop {
            if let Some((_, known)) = self.copies[stack].filter(|(under, _)| *under == root) {
                break known;
            }
            let Some((callers, frame)) = pop(stack) else {
                break root;
            };
            self.missing.push((stack, frame));
            stack = callers;
        };
        while let Some((stack, frame)) = self.missing.pop() {
            copy = push(copy, frame);
            self.copies[stack] = Some((root, copy));
        }
        copy
    }
}
