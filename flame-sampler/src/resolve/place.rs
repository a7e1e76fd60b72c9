//! The frames of a stack in one order, whatever kind of code they ran.

use std::sync::Arc;

use super::stack::Stack;
use crate::jit::JitProcess;
use crate::track::MappedFile;

/// Where a frame was running. Equal places get equal names.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Place<'a> {
    Kernel(u64),
    /// With the file offset.
    File(&'a MappedFile, u64),
    Python(Option<&'a str>),
    Jit(Option<&'a Arc<JitProcess>>, u64),
    Unmapped,
}

/// Native frames, each followed by the Python calls that it ran, and then the kernel's frames
/// without the innermost `hidden`.
pub(super) fn from_root(stack: &Stack, hidden: usize) -> Vec<Place<'_>> {
    let mut places = Vec::new();
    let mut calls = stack.python_calls.iter().rev().peekable();
    for depth in (0..=stack.user_frames.len()).rev() {
        places.extend(
            stack
                .user_frames
                .get(depth)
                .map(|address| of_address(stack, *address)),
        );
        while let Some(call) = calls.next_if(|call| call.under >= depth) {
            places.push(Place::Python(call.name.as_deref()));
        }
    }
    places.extend(
        stack.kernel_frames[hidden..]
            .iter()
            .rev()
            .copied()
            .map(Place::Kernel),
    );
    places
}

fn of_address(stack: &Stack, address: u64) -> Place<'_> {
    let Some(mapping) = stack.space.find(address) else {
        return Place::Unmapped;
    };
    match mapping.file() {
        Some(file) => Place::File(file, mapping.file_offset(address)),
        None => Place::Jit(stack.jit.as_ref(), address),
    }
}
