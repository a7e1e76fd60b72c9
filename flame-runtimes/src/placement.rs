//! Which native frame ran each frame of a runtime.

use crate::layout::Frame;

/// For each of `frames`, the position of its native frame, or the number of those if that was cut
/// off. Each native frame comes as its stack pointer and whether it is the evaluator's. All are
/// innermost first.
pub fn native_callers(frames: &[Frame], native: &[(u64, bool)], is_whole: bool) -> Vec<usize> {
    let mut callers = vec![native.len(); frames.len()];
    let (mut placed, mut caller, mut searched) = (0, 0, 0);
    for (position, frame) in frames.iter().enumerate() {
        let found = match frame.stack_address {
            0 => continue,
            Frame::IN_NEXT_EVALUATOR => (searched..native.len()).find(|it| native[*it].1),
            address => (caller..native.len().saturating_sub(1))
                .find(|it| (native[*it].0..native[it + 1].0).contains(&address)),
        };
        caller = found.unwrap_or(if is_whole { caller } else { native.len() });
        searched = found.map_or(native.len(), |it| it + 1);
        callers[placed..=position].fill(caller);
        placed = position + 1;
    }
    callers
}

#[cfg(test)]
mod tests {
    use super::*;

    fn callers(stack_addresses: &[u64], is_whole: bool) -> Vec<usize> {
        let frames = stack_addresses.iter().map(|&stack_address| Frame {
            stack_address,
            ..bytemuck::Zeroable::zeroed()
        });
        let native = [(100, false), (200, true), (300, true), (400, false)];
        native_callers(&Vec::from_iter(frames), &native, is_whole)
    }

    #[test]
    fn frames_go_under_the_native_frame_that_holds_their_stack_address() {
        assert_eq!(callers(&[0, 150, 399], true), [0, 0, 2]);
        assert_eq!(callers(&[250, 900], false), [1, 4]);
        assert_eq!(callers(&[250, 900], true), [1, 1]);
    }

    #[test]
    fn frames_without_one_take_an_evaluator_each() {
        assert_eq!(callers(&[Frame::IN_NEXT_EVALUATOR; 3], false), [1, 2, 4]);
    }
}
