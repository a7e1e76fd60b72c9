//! Placing a runtime's functions among the native frames.

use flame_runtimes::{Frame, Site, native_callers, reader};
use flame_symbols::UserFrame;

use super::meanings::Meanings;
use super::runtimes::Runtimes;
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

/// The same for generated code, whose native frames make way. The last `late` were walked here.
pub(super) fn generated(
    (sample, late): (&mut Sample, usize),
    space: &AddressSpace,
    (runtimes, meanings): (&mut Runtimes, &mut Meanings),
    parser: &mut Parser,
) -> Vec<RuntimeCall> {
    let mut frames = std::mem::take(&mut sample.generated_frames);
    let first_late = frames.len() - late;
    frames.retain(|it| it.stack_address < sample.user_frames.len() as u64);
    let process = runtimes.live.key_of(sample);
    let mut shown = Vec::from_iter(frames.iter().map(|it| meanings.get(process, it)));

    let new = Vec::from_iter((0..frames.len()).filter(|&it| shown[it].is_none()));
    if !new.is_empty()
        && let Some(runtime) = runtimes.of_sample(sample, space, parser)
        && let Some(reader) = reader(runtime.layout.runtime)
    {
        let sites = Vec::from_iter(new.iter().map(|&it| {
            Site {
                frame: frames[it],
                code_address: sample.user_frames[frames[it].stack_address as usize]
                    .code_address
                    .0,
                is_interrupted: frames[it].stack_address == 0,
                is_late: it >= first_late,
            }
        }));
        let memory = runtimes.memory_of(sample);
        let found = memory.and_then(|it| parser.meanings((process, &it), &runtime, &sites));
        let mut found = found.into_iter().flatten();
        for place in new {
            shown[place] = Some(match found.next().flatten() {
                Some(it) => meanings.insert(process, &frames[place], reader.module(), it),
                None => Some([RuntimeFunction::Unread(reader.unnamed())].into()),
            });
        }
    }

    let (mut calls, mut removed) = (Vec::new(), Vec::new());
    for (frame, functions) in frames.iter().zip(shown) {
        let Some(functions) = functions.flatten() else {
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
