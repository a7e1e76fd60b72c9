//! Which native frame ran each frame of a runtime.

use crate::layout::{Frame, Runtime};

/// What a native frame is to a runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NativeRole {
    /// It is in [`Layout::evaluator`](crate::Layout).
    Evaluator,
    /// It is in [`Layout::dispatcher`](crate::Layout).
    Dispatcher,
    /// It runs none of the runtime's frames.
    Other,
}

impl NativeRole {
    /// That of the code at `address`.
    pub fn of(runtime: &Runtime, address: u64) -> Self {
        let is_in = |part| runtime.addresses(part).contains(&address);
        if runtime.layout.evaluator.into_iter().any(is_in) {
            Self::Evaluator
        } else if is_in(runtime.layout.dispatcher) {
            Self::Dispatcher
        } else {
            Self::Other
        }
    }
}

/// For each of `frames`, the position of its native frame, or the number of those if that was cut
/// off. Each native frame comes with its stack pointer. All are innermost first, and the last argument
/// says of each list whether it reaches its root.
pub fn native_callers(
    frames: &[Frame],
    native: &[(u64, NativeRole)],
    [are_frames_whole, is_whole]: [bool; 2],
) -> Vec<usize> {
    let mut evaluators = evaluators(native);
    if are_frames_whole && is_whole {
        // A call pushes its frame a moment before or after its evaluator starts, so count from the root.
        let is_group = |it: &&Frame| it.stack_address == Frame::IN_NEXT_EVALUATOR;
        evaluators.reverse();
        evaluators.resize(frames.iter().filter(is_group).count(), 0);
        evaluators.reverse();
    }
    let mut evaluators = evaluators.into_iter();
    let mut callers = vec![native.len(); frames.len()];
    let (mut placed, mut caller) = (0, 0);
    for (position, frame) in frames.iter().enumerate() {
        let found = match frame.stack_address {
            0 => continue,
            Frame::IN_NEXT_EVALUATOR => evaluators.next(),
            address => (caller..native.len().saturating_sub(1))
                .find(|it| (native[*it].0..native[it + 1].0).contains(&address)),
        };
        caller = found.unwrap_or(if is_whole { caller } else { native.len() });
        callers[placed..=position].fill(caller);
        placed = position + 1;
    }
    callers
}

/// For each call of the evaluator, the position of the innermost dispatcher that it runs, or its own.
fn evaluators(native: &[(u64, NativeRole)]) -> Vec<usize> {
    let (mut found, mut dispatcher) = (Vec::new(), None);
    for (position, (_, role)) in native.iter().enumerate() {
        match role {
            NativeRole::Evaluator => found.push(dispatcher.take().unwrap_or(position)),
            NativeRole::Dispatcher => dispatcher = dispatcher.or(Some(position)),
            NativeRole::Other => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::NativeRole::{Dispatcher, Evaluator, Other};
    use super::*;

    const NEXT: u64 = Frame::IN_NEXT_EVALUATOR;

    fn among(roles: [NativeRole; 4], stack_addresses: &[u64], is_whole: bool) -> Vec<usize> {
        let frames = stack_addresses.iter().map(|&stack_address| Frame {
            stack_address,
            ..bytemuck::Zeroable::zeroed()
        });
        let native = Vec::from_iter([100, 200, 300, 400].into_iter().zip(roles));
        native_callers(&Vec::from_iter(frames), &native, [true, is_whole])
    }

    fn callers(stack_addresses: &[u64], is_whole: bool) -> Vec<usize> {
        among(
            [Other, Evaluator, Evaluator, Other],
            stack_addresses,
            is_whole,
        )
    }

    #[test]
    fn frames_go_under_the_native_frame_that_holds_their_stack_address() {
        assert_eq!(callers(&[0, 150, 399], true), [0, 0, 2]);
        assert_eq!(callers(&[250, 900], false), [1, 4]);
        assert_eq!(callers(&[250, 900], true), [1, 1]);
    }

    #[test]
    fn frames_without_one_take_an_evaluator_each() {
        assert_eq!(callers(&[NEXT; 3], false), [1, 2, 4]);
    }

    #[test]
    fn a_call_that_is_starting_or_ending_moves_no_outer_frame() {
        assert_eq!(callers(&[NEXT; 3], true), [0, 1, 2]);
        assert_eq!(callers(&[0, NEXT], true), [2, 2]);
    }

    #[test]
    fn an_evaluators_frames_go_under_its_dispatcher() {
        let roles = [Evaluator, Other, Dispatcher, Evaluator];
        assert_eq!(among(roles, &[NEXT; 2], true), [0, 2]);
    }
}
