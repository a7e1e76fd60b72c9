//! Rules for code without unwind information, from following its control flow.
//!
//! The analysis starts at what symbols and calls show to be functions, and tracks the height of the
//! stack and where registers are saved. Each block left over is then tried as a case of the
//! `switch` before it and as a function, and is kept only if its own code confirms the guess. Code
//! whose paths contradict each other gets no rule.

mod frame;
mod settled;
mod survey;
#[cfg(test)]
mod tests;
mod trace;

use std::collections::BTreeMap;

pub(crate) use frame::{FrameState, Saved};
use object::Object;
use survey::Survey;
use trace::{Trace, Tracer};

use crate::Elf;
use crate::coverage::{Coverage, Piece};

/// Returns the pieces of the functions found, in no order.
pub(crate) fn cover<Frame: FrameState>(elf: &Elf<'_>, coverage: &mut Coverage) -> Vec<Piece> {
    let survey = Survey::of::<Frame::Instruction>(elf, coverage.gaps(elf));
    let mut analysis = Analysis {
        tracer: Tracer::new(elf, &survey),
        coverage,
        pieces: Vec::new(),
        dispatches: BTreeMap::new(),
        tail_calls: Vec::new(),
    };
    if Frame::starts_program(elf.bytes_at(elf.object.entry())) {
        analysis.add_function(elf.object.entry(), Frame::ROOT);
    }
    for start in &survey.functions {
        analysis.add_function(*start, Frame::ENTRY);
    }
    for start in &survey.blocks {
        while let Some(target) = analysis.tail_calls.pop() {
            analysis.add_function(target, Frame::ENTRY);
        }
        analysis.guess(*start);
    }
    analysis.pieces
}

struct Analysis<'a, Frame: FrameState> {
    tracer: Tracer<'a, Frame>,
    coverage: &'a mut Coverage,
    pieces: Vec<Piece>,
    /// For each function, the frame in which it jumps through a table, if it does.
    dispatches: BTreeMap<u64, Option<Frame>>,
    tail_calls: Vec<u64>,
}

impl<Frame: FrameState> Analysis<'_, Frame> {
    fn add_function(&mut self, start: u64, frame: Frame) {
        if let Some(trace) = self.tracer.trace(start, frame) {
            self.settle(start, trace);
        }
    }

    fn guess(&mut self, start: u64) {
        if self.coverage.gap_around(start).is_none() {
            return;
        }
        let before = self.dispatches.range(..start).next_back();
        let as_case = before.and_then(|(function, frame)| Some((*function, (*frame)?)));
        for (function, frame) in as_case.into_iter().chain([(start, Frame::ENTRY)]) {
            if let Some(trace) = self.tracer.trace(start, frame).filter(Trace::is_confirmed) {
                return self.settle(function, trace);
            }
        }
    }

    fn settle(&mut self, function: u64, trace: Trace<Frame>) {
        if trace.frames.is_empty() {
            return;
        }
        let dispatch = self.dispatches.entry(function).or_default();
        *dispatch = dispatch.or(trace.dispatch);
        self.tail_calls.extend(trace.tail_calls);

        let instructions = Vec::from_iter(&trace.frames);
        let end_of = |(address, (length, _)): (&u64, &(u8, Frame))| address + u64::from(*length);
        for run in instructions.chunk_by(|first, second| end_of(*first) == *second.0) {
            let addresses = *run[0].0..end_of(run[run.len() - 1]);
            let mut rows = Vec::from_iter(run.iter().map(|(at, (_, frame))| (**at, frame.rule())));
            rows.dedup_by_key(|(_, rule)| *rule);
            self.coverage.add(addresses.clone(), rows);
            self.pieces.push(Piece {
                addresses,
                function,
            });
        }
        for (address, (_, frame)) in trace.frames {
            self.tracer.settled.insert(address, frame);
        }
    }
}
