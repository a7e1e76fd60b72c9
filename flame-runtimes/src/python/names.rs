//! What a Python function is called, and the order of its frames.

use flame_unwind::Elf;

use super::layout::kind;
use super::{detect, lines};
use crate::layout::Frame;
use crate::reader::{Finding, Function, Reader};
use crate::walker::PART_BYTES;

/// From 3.13, the frame that checks what `__init__` returned.
const INIT_TRAMPOLINE: &str = "__init__ (__init__)";

pub(crate) struct Files;

impl Reader for Files {
    fn unnamed(&self) -> &'static str {
        "[python]"
    }

    fn detect(&self, elf: &Elf<'_>) -> Option<Finding> {
        detect::detect(elf)
    }

    fn function(&self, [name, path, table]: [&[u8]; 3], facts: [u32; 4]) -> Option<Function> {
        let [name_width, path_width, first_line, minor] = facts;
        let (name, path) = (decode(name, name_width)?, decode(path, path_width)?);
        let (function, is_whole) = (Function::new(&name, &path), table.len() < PART_BYTES[2] - 1);
        Some(Function {
            start_line: first_line,
            is_hidden: &*function.name == INIT_TRAMPOLINE,
            lines: Some(lines::decode(table, first_line, minor, is_whole)),
            ..function
        })
    }

    /// The coroutines of a task that waits can only be found from the outermost.
    fn arrange(&self, frames: &mut [Frame]) {
        (frames.chunk_by_mut(|_, next| next.kind == kind::AWAITED)).for_each(<[_]>::reverse);
    }
}

/// Python stores each character of a string in the 1, 2 or 4 bytes that its widest one needs.
fn decode(bytes: &[u8], width: u32) -> Option<String> {
    (matches!(width, 1 | 2 | 4) && !bytes.is_empty()).then_some(())?;
    let characters = bytes.chunks_exact(width as usize).map(|character| {
        let code = (character.iter().rev()).fold(0, |code, byte| code << 8 | u32::from(*byte));
        char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
    });
    Some(characters.collect())
}
