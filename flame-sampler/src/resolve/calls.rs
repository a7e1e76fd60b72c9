//! Placing a runtime's functions among the native frames.

use flame_runtimes::{Frame, native_callers};
use flame_symbols::UserFrame;

use super::runtimes::Runtimes;
use crate::generated::Question;
use crate::parser::Parser;
use crate::sample::{RuntimeFunction, Sample};
use crate::track::AddressSpace;

/// A runtime's function on a stack.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RuntimeCall {
    /// The position of the native frame that ran it. The number of native frames if that was cut.
    pub under: usize,
    pub function: RuntimeFunction,
}

/// Takes an interpreter's frames out of a walked sample. They are innermost first.
pub(super) fn interpreted(
    sample: &mut Sample,
    space: &AddressSpace,
    runtimes: &mut Runtimes,
) -> Vec<RuntimeCall> {
    let (frames, functions): (Vec<_>, Vec<_>) = sample.runtime_frames.drain(..).unzip();
    let needs_evaluator = (frames.iter()).any(|it| it.stack_address == Frame::IN_NEXT_EVALUATOR);
    let runtime = needs_evaluator
        .then(|| runtimes.find(space, sample.task.uid))
        .flatten();
    let evaluator = runtime.map(|it| it.layout.evaluator.map(|part| it.addresses(part)));
    let describe = |frame: &UserFrame| {
        let mut parts = evaluator.iter().flatten();
        (
            frame.stack_pointer,
            parts.any(|it| it.contains(&frame.code_address.0)),
        )
    };
    let native = Vec::from_iter(sample.user_frames.iter().map(describe));
    let callers = native_callers(&frames, &native, sample.end.is_whole());
    let calls = callers.into_iter().zip(functions);
    Vec::from_iter(calls.filter_map(|(under, it)| {
        Some(RuntimeCall {
            under,
            function: it?,
        })
    }))
}

/// The same for generated code, whose native frames make way. The kernel has walked so many.
pub(super) fn generated(
    sample: &mut Sample,
    from_kernel: usize,
    space: &AddressSpace,
    runtimes: &mut Runtimes,
    parser: &mut Parser,
) -> Vec<RuntimeCall> {
    let question = Question::of(sample, from_kernel);
    let shown = runtimes.namer.answer(&question).or_else(|| {
        runtimes.of_sample(sample, space, parser)?;
        runtimes.namer.answer(&question)
    });
    let (mut calls, mut removed) = (Vec::new(), Vec::new());
    for (site, functions) in question.sites.iter().zip(shown.unwrap_or_default()) {
        let (frame, Some(functions)) = (site.frame, functions) else {
            continue;
        };
        let under = frame.stack_address as usize - removed.len();
        calls.extend(
            functions
                .iter()
                .cloned()
                .map(|function| RuntimeCall { under, function }),
        );
        removed.push(frame.stack_address);
    }
    let (mut positions, mut removed) = (0.., removed.into_iter().peekable());
    (sample.user_frames).retain(|_| {
        let position = positions.next();
        removed.next_if(|it| Some(*it) == position).is_none()
    });
    calls
}
