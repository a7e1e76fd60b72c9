//! A map's key: stacks, which have a frame to a line, and other parts, all joined by commas.

use std::borrow::Cow;

use crate::formats::symbol;

/// How the names of the functions at the root of a kernel stack start.
const KERNEL_ENTRIES: [&str; 10] = [
    "entry_SYSCALL",
    "do_syscall_64",
    "asm_exc_",
    "asm_sysvec_",
    "asm_common_interrupt",
    "ret_from_fork",
    "secondary_startup",
    "common_startup",
    "el0t_",
    "el0_svc",
];

#[derive(Default)]
pub struct Key<'a> {
    /// The parts that are no stacks, such as `comm` or `pid`.
    pub labels: Vec<&'a str>,
    /// Each with its innermost frame first.
    stacks: Vec<Vec<&'a str>>,
    /// An empty stack is printed as nothing.
    pub has_empty_part: bool,
}

impl<'a> Key<'a> {
    pub fn parse(text: &'a str, separator: &str) -> Self {
        let mut key = Self::default();
        let mut is_in_stack = false;
        for (index, line) in text.split('\n').enumerate() {
            if index == 0 || line.starts_with(',') {
                is_in_stack = false;
                for part in line.trim_end().split(separator) {
                    match part.trim_matches([' ', ',']) {
                        "" => key.has_empty_part = true,
                        label => key.labels.push(label),
                    }
                }
                key.has_empty_part |= line.trim_end().ends_with(',');
            } else if !line.trim().is_empty() {
                match key.stacks.last_mut() {
                    Some(stack) if is_in_stack => stack.push(line.trim()),
                    _ => key.stacks.push(vec![line.trim()]),
                }
                is_in_stack = true;
            }
        }
        // `kstack, ustack` is the custom, so a later stack is taken to call an earlier one.
        key.stacks.reverse();
        key.stacks.sort_by_cached_key(|stack| is_kernel(stack));
        key
    }

    pub fn has_stack(&self) -> bool {
        !self.stacks.is_empty()
    }

    /// The name of each function, outermost first.
    pub fn functions(&self) -> impl Iterator<Item = Cow<'a, str>> {
        let frames = self.stacks.iter().flat_map(|stack| stack.iter().rev());
        frames.map(|&frame| symbol::without_rust_escapes(function(frame)))
    }
}

fn is_kernel(stack: &[&str]) -> bool {
    stack.iter().any(|frame| {
        let address = frame.trim_start_matches("0x").split(' ').next();
        address.is_some_and(|it| it.len() == 16 && it.starts_with("ffff"))
            || KERNEL_ENTRIES.iter().any(|entry| frame.starts_with(entry))
    })
}

/// Reads `name+12`, `name+12@file.c:3`, or the `7f1a2b name+12 (module)` of `ustack(perf)`.
fn function(frame: &str) -> &str {
    let is_address = |word: &str| word.len() > 4 && word.bytes().all(|it| it.is_ascii_hexdigit());
    let mut text = match frame.split_once(' ') {
        Some((address, rest)) if is_address(address) => {
            let module = rest.find(" (/").or_else(|| rest.rfind(" (["));
            &rest[..module.unwrap_or(rest.len())]
        }
        _ => frame,
    };
    if let Some((call, _source)) = text.rsplit_once('@')
        && symbol::split_offset(call).1.is_some()
    {
        text = call;
    }
    symbol::split_offset(text.trim_start_matches("[inlined] ")).0
}
