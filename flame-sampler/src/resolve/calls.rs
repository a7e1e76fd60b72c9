//! Placing a runtime's functions among the native frames.

use flame_runtimes::{Frame, NativeRole, Runtime, native_callers};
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
    let (frames, mut functions): (Vec<_>, Vec<_>) = sample.runtime_frames.drain(..).unzip();
    let needs_evaluator = (frames.iter()).any(|it| it.stack_address == Frame::IN_NEXT_EVALUATOR);
    let runtime = needs_evaluator
        .then(|| runtimes.find(space, sample.task.uid))
        .flatten();
    if let Some(runtime) = &runtime {
        merge_compiled(runtime, &mut sample.user_frames, functions.first_mut());
    }
    let describe = |frame: &UserFrame| {
        let role = runtime.map(|it| NativeRole::of(&it, frame.code_address.0));
        (frame.stack_pointer, role.unwrap_or(NativeRole::Other))
    };
    let native = Vec::from_iter(sample.user_frames.iter().map(describe));
    let are_whole = [!sample.is_runtime_cut, sample.end.is_whole()];
    let callers = native_callers(&frames, &native, are_whole);
    let calls = callers.into_iter().zip(functions);
    Vec::from_iter(calls.filter_map(|(under, it)| {
        Some(RuntimeCall {
            under,
            function: it?,
        })
    }))
}

/// Compiled code does not note its line until it calls, and has no native frame of its own where the
/// interpreter has called it.
fn merge_compiled(
    runtime: &Runtime,
    native: &mut Vec<UserFrame>,
    innermost: Option<&mut Option<RuntimeFunction>>,
) {
    let role = |frame: &UserFrame| NativeRole::of(runtime, frame.code_address.0);
    let is_compiled = |frame: &UserFrame| frame.code_address.0 == runtime.stand_in();
    let running = native.iter().find(|it| role(it) != NativeRole::Other);
    if running.is_some_and(is_compiled)
        && let Some(Some(RuntimeFunction::Named { line, .. })) = innermost
    {
        *line = 0;
    }
    native.dedup_by(|caller, callee| is_compiled(callee) && role(caller) == NativeRole::Dispatcher);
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
