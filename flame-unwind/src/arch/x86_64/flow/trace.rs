//! Following every path from one instruction, under an assumption about its frame.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic};

use super::super::code;
use super::frame::Frame;
use super::survey::{Survey, falls_through};
use crate::Elf;

/// Compilers align functions so, and the ABI the stack at each call.
const ALIGNMENT: u8 = 16;
const MAX_PADDING_BYTES: u64 = 64;
/// Bounds on the instructions followed in one file, over all attempts.
const MAX_STEPS: usize = 4 << 20;
const MAX_STEPS_PER_INSTRUCTION: usize = 4;

/// By address: the length of an instruction and the frame before it.
pub(super) type Frames = BTreeMap<u64, (u8, Frame)>;

/// Paths that contradict neither each other nor the code already settled.
#[derive(Default)]
pub(super) struct Trace {
    pub frames: Frames,
    /// The frame at a jump through a table or a register, which the blocks nearby may share.
    pub dispatch: Option<Frame>,
    /// Where it jumps with its frame taken down.
    pub tail_calls: Vec<u64>,
    /// A path ends where the assumed frame is the only possible one.
    is_proven: bool,
    has_aligned_call: bool,
    has_misaligned_call: bool,
}

impl Trace {
    /// Whether the code itself bears out the assumed frame. A block inside a function, taken for
    /// a function, returns with a wrong stack and calls with a misaligned one.
    pub fn is_confirmed(&self) -> bool {
        self.is_proven || (self.has_aligned_call && !self.has_misaligned_call)
    }
}

pub(super) struct Tracer<'a> {
    elf: &'a Elf<'a>,
    pub survey: &'a Survey,
    pub settled: Frames,
    info: InstructionInfoFactory,
    steps_left: usize,
}

/// The state of one attempt.
struct Attempt {
    trace: Trace,
    /// Up to the known functions on either side.
    extent: Range<u64>,
    paths: Vec<(u64, Frame)>,
    /// A callee may never return, so what follows a call comes last and yields to any jump there.
    after_calls: VecDeque<(u64, Frame)>,
}

impl<'a> Tracer<'a> {
    pub fn new(elf: &'a Elf<'a>, survey: &'a Survey) -> Self {
        Self {
            elf,
            survey,
            settled: Frames::new(),
            info: InstructionInfoFactory::new(),
            steps_left: MAX_STEPS.min(survey.instructions * MAX_STEPS_PER_INSTRUCTION),
        }
    }

    /// `None` if `frame` cannot be the one at `start`, or the code is beyond this analysis.
    pub fn trace(&mut self, start: u64, frame: Frame) -> Option<Trace> {
        // A call that never returns may be followed at once by a function that nothing names.
        let is_aligned = |address: u64| address.is_multiple_of(ALIGNMENT.into());
        self.attempt(start, frame, |_| false)
            .or_else(|| self.attempt(start, frame, is_aligned))
    }

    fn attempt(
        &mut self,
        start: u64,
        frame: Frame,
        may_be_function: impl Fn(u64) -> bool,
    ) -> Option<Trace> {
        let functions = &self.survey.functions;
        let before = functions.range(..=start).next_back();
        let after = functions.range(start.checked_add(1)?..).next();
        let mut attempt = Attempt {
            trace: Trace::default(),
            extent: *before.unwrap_or(&0)..*after.unwrap_or(&u64::MAX),
            paths: Vec::new(),
            after_calls: VecDeque::new(),
        };
        self.follow(start, frame, &mut attempt)?;
        loop {
            if let Some((address, frame)) = attempt.paths.pop() {
                self.follow(address, frame, &mut attempt)?;
            } else if let Some((address, frame)) = attempt.after_calls.pop_front() {
                if self.call_returns_to(address, frame, &attempt) && !may_be_function(address) {
                    attempt.paths.push((address, frame));
                }
            } else {
                return Some(attempt.trace);
            }
        }
    }

    fn call_returns_to(&self, address: u64, frame: Frame, attempt: &Attempt) -> bool {
        let nearby = address..address.saturating_add(MAX_PADDING_BYTES);
        let Some(next) = code::instructions(self.elf, nearby).find(|it| !code::is_padding(it))
        else {
            return false;
        };
        let (next, survey) = (next.ip(), self.survey);
        let known = (attempt.trace.frames.get(&next)).or_else(|| self.settled.get(&next));
        // Inside a function, padding aligns only the target of a jump.
        (next == address || survey.jump_targets.contains(&next))
            && !survey.functions.contains(&next)
            && !survey.addresses_taken.contains(&next)
            && known.is_none_or(|(_, known)| known.meet(frame).is_some())
    }

    /// Follows one straight run of instructions.
    fn follow(&mut self, start: u64, mut frame: Frame, attempt: &mut Attempt) -> Option<()> {
        let Some(gap) = self.survey.gap_of(start) else {
            return Some(());
        };
        for instruction in code::instructions(self.elf, start..gap.end) {
            self.steps_left = self.steps_left.checked_sub(1)?;
            let (address, trace) = (instruction.ip(), &mut attempt.trace);
            if instruction.is_invalid() || frame.height.is_some_and(|height| height < 8) {
                return None;
            }
            if let Some(&(_, settled)) = self.settled.get(&address) {
                trace.is_proven |= settled.meet(frame)?.is_placed();
                return Some(());
            }
            let is_first = trace.frames.is_empty();
            if !is_first && self.survey.functions.contains(&address) && frame != Frame::ENTRY {
                return Some(());
            }
            if let Some(&(_, known)) = trace.frames.get(&address) {
                frame = known.meet(frame)?;
                if frame == known {
                    return Some(());
                }
            }
            (trace.frames).insert(address, (instruction.len() as u8, frame));
            self.note_branch(&instruction, frame, attempt)?;
            if !falls_through(&instruction) || instruction.mnemonic() == Mnemonic::Call {
                break;
            }
            frame = frame.after(&instruction, &mut self.info);
            if self.survey.functions.contains(&instruction.next_ip()) {
                break;
            }
        }
        Some(())
    }

    fn note_branch(&self, instruction: &Instruction, frame: Frame, to: &mut Attempt) -> Option<()> {
        let is_taken_down = frame.height == Some(8);
        match instruction.flow_control() {
            FlowControl::Return if frame.height.is_some() && !is_taken_down => return None,
            FlowControl::Return => to.trace.is_proven |= is_taken_down,
            FlowControl::IndirectBranch if code::jump_slot(instruction).is_some() => {
                to.trace.is_proven |= is_taken_down;
            }
            FlowControl::IndirectBranch if !is_taken_down => to.trace.dispatch = Some(frame),
            FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                let target = instruction.near_branch_target();
                let is_function = self.survey.functions.contains(&target);
                let leaves = !to.extent.contains(&target) || self.survey.gap_of(target).is_none();
                if is_taken_down && (is_function || (leaves && !falls_through(instruction))) {
                    to.trace.is_proven |= is_function || self.survey.gap_of(target).is_none();
                    to.trace.tail_calls.push(target);
                } else {
                    to.paths.push((target, frame));
                }
            }
            _ if instruction.mnemonic() == Mnemonic::Call => {
                if instruction.near_branch_target() == instruction.next_ip() {
                    return None;
                }
                match frame.height.map(|height| height % i32::from(ALIGNMENT)) {
                    Some(0) => to.trace.has_aligned_call = true,
                    Some(_) => to.trace.has_misaligned_call = true,
                    None => {}
                }
                let callee = instruction.near_branch_target();
                if !self.survey.never_returning.contains(&callee) {
                    to.after_calls.push_back((instruction.next_ip(), frame));
                }
            }
            _ => {}
        }
        Some(())
    }
}
