//! From a sample to a stack of places in the code.

use flame_symbols::perf::abi::CpuMode;
use flame_symbols::perf::{Chain, Sample, UserState};
use flame_symbols::{StackCopy, UserFrame, Walk};
use flame_unwind::arch::machine;
use flame_unwind::walk::{CodeAddress, FileOffset, WalkEnd};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::header::Header;
use super::modules::Module;
use super::tasks::{Code, Mappings};
use crate::model::StackTree;
use crate::{FrameId, StackId};

/// Where a frame was running. Equal places get equal names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum CodeSite {
    Kernel(u64),
    File { module: usize, offset: FileOffset },
    Jit { pid: i32, address: u64 },
    Unmapped(u64),
    Truncated,
}

/// What a sample's addresses mean.
pub(super) struct Context<'a> {
    pub mappings: &'a Mappings,
    pub modules: &'a mut [Module],
    pub header: &'a Header,
}

pub(super) type Places = IndexSet<CodeSite, RandomState>;

#[derive(Default)]
pub(super) struct Stacks {
    pub places: Places,
    /// Its frames are positions in `places`.
    pub tree: StackTree,
    /// Samples whose stack was deeper than perf's copy of it.
    pub cut_off: u64,
    /// Samples with a stack copy of another architecture.
    pub foreign: u64,
    leaf_first: Vec<CodeSite>,
    walked: Vec<UserFrame>,
    /// The sample before, from its root, which the next mostly shares.
    previous: Vec<(CodeSite, StackId)>,
}

impl Stacks {
    pub fn intern(&mut self, sample: &Sample, misc: u16, context: &mut Context) -> StackId {
        self.leaf_first.clear();
        let mode = match CpuMode::from_misc(misc) {
            CpuMode::Kernel => Chain::Kernel,
            CpuMode::User => Chain::User,
            _ => Chain::Other,
        };
        let has_user_frames = self.follow_chain(sample, mode, context);
        let state = sample.user.as_ref().filter(|_| !has_user_frames);
        let end = state.map(|state| self.walk(state, context));
        if self.leaf_first.is_empty() {
            self.leaf_first
                .extend(sample.address.map(|it| context.place(mode, it)));
        }
        if end.is_some_and(|end| !end.is_whole()) {
            self.leaf_first.push(CodeSite::Truncated);
        }
        let from_root = self.leaf_first.iter().rev();
        let pairs = from_root.clone().zip(&self.previous);
        let shared = pairs
            .take_while(|(place, (known, _))| *place == known)
            .count();
        self.previous.truncate(shared);
        let mut stack = self.previous.last().map_or(StackId::EMPTY, |it| it.1);
        for &place in from_root.skip(shared) {
            let (position, _) = self.places.insert_full(place);
            stack = self.tree.push(stack, FrameId::new(position));
            self.previous.push((place, stack));
        }
        stack
    }

    /// Returns whether the chain has user frames.
    fn follow_chain(&mut self, sample: &Sample, mode: Chain, context: &Context) -> bool {
        let mut has_user_frames = false;
        for (chain, addresses) in sample.chains(mode) {
            if chain == Chain::DeferredUser {
                self.leaf_first.push(CodeSite::Truncated);
                return true;
            }
            let before = self.leaf_first.len();
            (self.leaf_first).extend(addresses.map(|it| context.place(chain, it)));
            has_user_frames |= chain == Chain::User && self.leaf_first.len() > before;
        }
        has_user_frames
    }

    fn walk(&mut self, state: &UserState, context: &mut Context) -> WalkEnd {
        let is_ours = (context.header.architecture.as_deref()).is_none_or(|it| it == machine::NAME);
        let Some(registers) = state.registers.filter(|_| is_ours && state.is_64_bit) else {
            self.foreign += 1;
            return WalkEnd::Compat32;
        };
        if state.has_no_stack() {
            return WalkEnd::NoUserStack;
        }
        let stack = &StackCopy {
            start: registers.stack_pointer(),
            bytes: state.stack,
        };
        let walk = Walk {
            registers,
            stack,
            space: context.mappings,
            trampolined: 0..0,
        };
        let end = walk.run(&mut self.walked, |code, offset| match *code {
            // Guessing at frames in a file that we lack would give wrong callers.
            Code::File(module) => (context.modules[module].rule_at(offset, context.header))
                .or(Err(WalkEnd::UnknownCode)),
            Code::Jit { .. } => Ok(None),
        });
        let frames = self.walked.drain(..);
        (self.leaf_first).extend(frames.map(|it| context.place(Chain::User, it.code_address)));
        self.cut_off += u64::from(end == WalkEnd::Unreadable && !state.stack.is_empty());
        end
    }
}

impl Context<'_> {
    fn place(&self, chain: Chain, address: CodeAddress) -> CodeSite {
        let mapping = (chain == Chain::User)
            .then(|| self.mappings.find(address))
            .flatten();
        match mapping.map(|it| (it.backing, it.file_offset(address))) {
            Some((Code::File(module), offset)) => CodeSite::File { module, offset },
            Some((Code::Jit { pid }, _)) => CodeSite::Jit {
                pid,
                address: address.0,
            },
            None if chain == Chain::Kernel => CodeSite::Kernel(address.0),
            None => CodeSite::Unmapped(address.0),
        }
    }
}
