//! The frames of a stack in one order, whatever kind of code they ran.

use std::sync::Arc;

use flame_unwind::walk::{CodeAddress, FileOffset};

use super::stack::Stack;
use crate::jit::JitProcess;
use crate::sample::RuntimeFunction;
use crate::track::MappedFile;

/// Where a frame was running. Equal places get equal names.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum CodeSite<'a> {
    Kernel(CodeAddress),
    File(&'a MappedFile, FileOffset),
    Runtime(&'a RuntimeFunction),
    Jit(Option<&'a Arc<JitProcess>>, CodeAddress),
    Unmapped,
}

/// Native frames, each followed by the runtime's calls that it ran, and then those `in_kernel`.
pub(super) fn from_root(stack: &Stack, in_kernel: Vec<CodeAddress>) -> Vec<CodeSite<'_>> {
    let mut places = Vec::new();
    let mut calls = stack.runtime_calls.iter().rev().peekable();
    for depth in (0..=stack.user_frames.len()).rev() {
        places.extend(
            stack
                .user_frames
                .get(depth)
                .map(|address| of_address(stack, *address)),
        );
        while let Some(call) = calls.next_if(|call| call.under >= depth) {
            places.push(CodeSite::Runtime(&call.function));
        }
    }
    places.extend(in_kernel.into_iter().rev().map(CodeSite::Kernel));
    places
}

fn of_address(stack: &Stack, address: CodeAddress) -> CodeSite<'_> {
    let Some(mapping) = stack.space.find(address) else {
        return CodeSite::Unmapped;
    };
    match mapping.file() {
        Some(file) => CodeSite::File(file, mapping.file_offset(address)),
        None => CodeSite::Jit(stack.jit.as_ref(), address),
    }
}
