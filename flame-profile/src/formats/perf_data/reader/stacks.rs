//! From a sample to a stack of places in the code.

use flame_unwind::perf::{self, StackCopy};
use flame_unwind::walk::{self, MAX_FRAMES, Registers, Rule, WalkEnd};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::header::Header;
use super::modules::Module;
use super::sample::{Sample, UserState};
use super::tasks::{Code, Mappings};
use crate::model::StackTree;
use crate::{FrameId, StackId};

/// Entries of a chain from here up say whose frames follow.
const FIRST_CONTEXT: u64 = -4095_i64 as u64;
const CONTEXT_KERNEL: u64 = -128_i64 as u64;
const CONTEXT_USER: u64 = -512_i64 as u64;
/// The user frames come in a later record.
const CONTEXT_USER_DEFERRED: u64 = -640_i64 as u64;
const MISC_MODE_MASK: u16 = 7;
const MISC_KERNEL: u16 = 1;
const MISC_USER: u16 = 2;

/// Where a frame was running. Equal places get equal names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Place {
    Kernel(u64),
    File { module: usize, offset: u64 },
    Jit { pid: i32, address: u64 },
    Unmapped(u64),
    Truncated,
}

/// What a sample's addresses mean.
pub(super) struct Context<'a> {
    pub mappings: &'a Mappings,
    pub modules: &'a [Module],
    pub header: &'a Header,
}

pub(super) type Places = IndexSet<Place, RandomState>;

#[derive(Default)]
pub(super) struct Stacks {
    pub places: Places,
    /// Its frames are positions in `places`.
    pub tree: StackTree,
    /// Samples whose stack was deeper than perf's copy of it.
    pub cut_off: u64,
    /// Samples with a stack copy that is not of x86-64.
    pub foreign: u64,
    leaf_first: Vec<Place>,
    /// The sample before, from its root, which the next mostly shares.
    previous: Vec<(Place, StackId)>,
}

impl Stacks {
    pub fn intern(&mut self, sample: &Sample, misc: u16, context: &Context) -> StackId {
        self.leaf_first.clear();
        let mode = match misc & MISC_MODE_MASK {
            MISC_KERNEL => CONTEXT_KERNEL,
            MISC_USER => CONTEXT_USER,
            _ => FIRST_CONTEXT,
        };
        let has_user_frames = self.follow_chain(sample.chain, mode, context);
        let state = sample.user.as_ref().filter(|_| !has_user_frames);
        let end = state.map(|state| self.walk(state, context));
        if self.leaf_first.is_empty() {
            self.leaf_first
                .extend(sample.address.map(|it| context.place(mode, it)));
        }
        if end.is_some_and(|end| !end.is_whole()) {
            self.leaf_first.push(Place::Truncated);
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
    fn follow_chain(&mut self, chain: &[[u8; 8]], mut mode: u64, context: &Context) -> bool {
        let (mut is_return_address, mut has_user_frames) = (false, false);
        for entry in chain.iter().copied().map(u64::from_le_bytes) {
            match entry {
                CONTEXT_USER_DEFERRED => {
                    self.leaf_first.push(Place::Truncated);
                    return true;
                }
                FIRST_CONTEXT.. => (mode, is_return_address) = (entry, false),
                _ => {
                    // After a call that never returns comes the next function.
                    let address = entry.saturating_sub(is_return_address.into());
                    self.leaf_first.push(context.place(mode, address));
                    has_user_frames |= mode == CONTEXT_USER;
                    is_return_address = true;
                }
            }
        }
        has_user_frames
    }

    fn walk(&mut self, state: &UserState, context: &Context) -> WalkEnd {
        let is_x86_64 = state.is_64_bit
            && (context.header.architecture.as_deref()).is_none_or(|it| it == "x86_64");
        let Some(registers) = perf::registers(state.mask, state.registers).filter(|_| is_x86_64)
        else {
            self.foreign += 1;
            return WalkEnd::Compat32;
        };
        // Inside `execve` and `exit` the registers outlive the memory that they point at.
        if registers.pc == 0 || (state.stack.is_empty() && perf::is_in_system_call(&registers)) {
            return WalkEnd::NoUserStack;
        }
        let end = self.walk_from(registers, state.stack, context);
        self.cut_off += u64::from(end == WalkEnd::Unreadable && !state.stack.is_empty());
        end
    }

    fn walk_from(&mut self, mut registers: Registers, bytes: &[u8], context: &Context) -> WalkEnd {
        let start = registers.stack_pointer();
        let stack = StackCopy { start, bytes };
        for depth in 0..MAX_FRAMES {
            let place = context.place(CONTEXT_USER, registers.code_address());
            let rule = match place {
                Place::File { module, offset } => {
                    let Ok(rule) = context.modules[module].rule_at(offset, context.header) else {
                        // Guessing at frames in a file that we lack would give wrong callers.
                        self.leaf_first.push(place);
                        return WalkEnd::UnknownCode;
                    };
                    rule
                }
                Place::Unmapped(_) => {
                    // An interrupted instruction is real; a return address outside all code is not.
                    self.leaf_first.extend((depth == 0).then_some(place));
                    return WalkEnd::UnknownCode;
                }
                _ => None,
            };
            self.leaf_first.push(place);
            let rule = perf::without_popped_registers(
                rule.unwrap_or(Rule::FRAME_POINTER),
                &registers,
                &stack,
            );
            if let Err(end) = walk::step(rule, &mut registers, &stack) {
                return end;
            }
        }
        WalkEnd::TooDeep
    }
}

impl Context<'_> {
    fn place(&self, mode: u64, address: u64) -> Place {
        match (mode, self.mappings.find(address)) {
            (CONTEXT_KERNEL, _) => Place::Kernel(address),
            (CONTEXT_USER, Some(Code::File { module, bias })) => Place::File {
                module,
                offset: address.wrapping_sub(bias),
            },
            (CONTEXT_USER, Some(Code::Jit { pid })) => Place::Jit { pid, address },
            _ => Place::Unmapped(address),
        }
    }
}
