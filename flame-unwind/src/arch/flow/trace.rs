//! Following every path from one instruction, under an assumption about its frame.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::frame::FrameState;
use super::settled::{MAX_SETTLED, Settled};
use super::survey::Survey;
use crate::Elf;
use crate::arch::instruction::{Decoded, Flow};

/// Compilers align functions so.
const ALIGNMENT: u8 = 16;
const MAX_PADDING_BYTES: u64 = 64;
/// Bounds on the instructions followed in one file, over all attempts.
const MAX_STEPS: usize = 4 << 20;
const _: () = assert!(MAX_STEPS <= MAX_SETTLED);
const MAX_STEPS_PER_INSTRUCTION: usize = 4;

/// By address: the length of an instruction and the frame before it.
type Frames<Frame> = BTreeMap<u64, (u8, Frame)>;

/// Paths that contradict neither each other nor the code already settled.
pub(super) struct Trace<Frame> {
    pub frames: Frames<Frame>,
    /// The frame at a jump through a table or a register, which the blocks nearby may share.
    pub dispatch: Option<Frame>,
    /// Where it jumps with its frame taken down.
    pub tail_calls: Vec<u64>,
    /// A path ends where the assumed frame is the only possible one.
    is_proven: bool,
    has_proper_call: bool,
    has_improper_call: bool,
}

impl<Frame> Trace<Frame> {
    /// Whether the code itself bears out the assumed frame. A block inside a function, taken for
    /// a function, returns with a wrong stack and calls against the convention.
    pub fn is_confirmed(&self) -> bool {
        self.is_proven || (self.has_proper_call && !self.has_improper_call)
    }
}

pub(super) struct Tracer<'a, Frame: FrameState> {
    elf: &'a Elf<'a>,
    pub survey: &'a Survey,
    pub settled: Settled<Frame>,
    scratch: Frame::Scratch,
    steps_left: usize,
}

/// The state of one attempt.
struct Attempt<Frame> {
    trace: Trace<Frame>,
    /// Up to the known functions on either side.
    extent: Range<u64>,
    paths: Vec<(u64, Frame)>,
    /// A callee may never return, so what follows a call comes last and yields to any jump there.
    after_calls: VecDeque<(u64, Frame)>,
}

impl<'a, Frame: FrameState> Tracer<'a, Frame> {
    pub fn new(elf: &'a Elf<'a>, survey: &'a Survey) -> Self {
        Self {
            elf,
            survey,
            settled: Settled::new(),
            scratch: Frame::scratch(),
            steps_left: MAX_STEPS.min(survey.instructions * MAX_STEPS_PER_INSTRUCTION),
        }
    }

    /// `None` if `frame` cannot be the one at `start`, or the code is beyond this analysis.
    pub fn trace(&mut self, start: u64, frame: Frame) -> Option<Trace<Frame>> {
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
    ) -> Option<Trace<Frame>> {
        let functions = &self.survey.functions;
        let before = functions.range(..=start).next_back();
        let after = functions.range(start.checked_add(1)?..).next();
        let mut attempt = Attempt {
            trace: Trace {
                frames: Frames::new(),
                dispatch: None,
                tail_calls: Vec::new(),
                is_proven: false,
                has_proper_call: false,
                has_improper_call: false,
            },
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

    fn call_returns_to(&self, address: u64, frame: Frame, attempt: &Attempt<Frame>) -> bool {
        let nearby = address..address.saturating_add(MAX_PADDING_BYTES);
        let Some(next) = Frame::Instruction::all_in(self.elf, nearby).find(|it| !it.is_padding())
        else {
            return false;
        };
        let (next, survey) = (next.start(), self.survey);
        let known =
            (attempt.trace.frames.get(&next).map(|it| it.1)).or_else(|| self.settled.get(next));
        // Inside a function, padding aligns only the target of a jump.
        (next == address || survey.jump_targets.contains(&next))
            && !survey.functions.contains(&next)
            && !survey.addresses_taken.contains(&next)
            && known.is_none_or(|known| known.meet(frame).is_some())
    }

    /// Follows one straight run of instructions.
    fn follow(&mut self, start: u64, mut frame: Frame, attempt: &mut Attempt<Frame>) -> Option<()> {
        let Some(gap) = self.survey.gap_of(start) else {
            return Some(());
        };
        for instruction in Frame::Instruction::all_in(self.elf, start..gap.end) {
            self.steps_left = self.steps_left.checked_sub(1)?;
            let (address, flow) = (instruction.start(), instruction.flow());
            let trace = &mut attempt.trace;
            if flow == Flow::Invalid || frame.pushed_bytes().is_some_and(i32::is_negative) {
                return None;
            }
            if let Some(settled) = self.settled.get(address) {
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
            (trace.frames).insert(address, ((instruction.end() - address) as u8, frame));
            self.note_branch(&instruction, frame, attempt)?;
            if !flow.falls_through() || matches!(flow, Flow::Call(_)) {
                break;
            }
            frame = frame.after(&instruction, &mut self.scratch);
            if self.survey.functions.contains(&instruction.end()) {
                break;
            }
        }
        Some(())
    }

    fn note_branch(
        &mut self,
        instruction: &Frame::Instruction,
        frame: Frame,
        to: &mut Attempt<Frame>,
    ) -> Option<()> {
        let (flow, is_taken_down) = (instruction.flow(), frame.pushed_bytes() == Some(0));
        match flow {
            Flow::Return if frame.pushed_bytes().is_some() && !is_taken_down => return None,
            Flow::Return | Flow::Through(Some(_)) => to.trace.is_proven |= is_taken_down,
            Flow::Through(None) | Flow::Table if !is_taken_down => to.trace.dispatch = Some(frame),
            Flow::Jump(target) | Flow::Branch(target) => {
                let is_function = self.survey.functions.contains(&target);
                let leaves = !to.extent.contains(&target) || self.survey.gap_of(target).is_none();
                if is_taken_down && (is_function || (leaves && !flow.falls_through())) {
                    to.trace.is_proven |= is_function || self.survey.gap_of(target).is_none();
                    to.trace.tail_calls.push(target);
                } else {
                    to.paths.push((target, frame));
                }
            }
            Flow::Call(callee) => {
                if callee == Some(instruction.end()) {
                    return None;
                }
                match frame.may_call() {
                    Some(true) => to.trace.has_proper_call = true,
                    Some(false) => to.trace.has_improper_call = true,
                    None => {}
                }
                if callee.is_none_or(|it| !self.survey.never_returning.contains(&it)) {
                    let returned = frame.after(instruction, &mut self.scratch);
                    to.after_calls.push_back((instruction.end(), returned));
                }
            }
            _ => {}
        }
        Some(())
    }
}
