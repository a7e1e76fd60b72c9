//! Finding a process's Python interpreter, and placing its frames among the native ones.

use std::sync::Arc;

use flame_ebpf::UserFrame;
use flame_unwind::walk::PythonLayout;
use foldhash::HashMap;

use crate::parser::{Parser, Retry};
use crate::sample::PythonEntry;
use crate::track::{AddressSpace, FileKey, MappedFile};

const MAX_FILES: usize = 16_384;
/// From 3.13, the frame that checks what `__init__` returned. Tracebacks hide it too.
const INIT_TRAMPOLINE: &str = "__init__ (__init__)";

/// Which files hold an interpreter that we can read.
#[derive(Default)]
pub(super) struct Interpreters(HashMap<FileKey, Inspection>);

type Inspection = Result<Option<PythonLayout>, Retry>;

impl Interpreters {
    /// The layout of the interpreter in `space`, at the addresses that it has there.
    pub fn find(&mut self, space: &AddressSpace, parser: &mut Parser) -> Option<PythonLayout> {
        if self.0.len() > MAX_FILES {
            self.0.clear();
        }
        space.mappings().iter().find_map(|mapping| {
            let file = mapping.file()?;
            let known = self.0.entry(file.key).or_insert(Err(Retry::AtOnce));
            if known.is_err_and(Retry::is_due) {
                *known = inspect(file, parser);
            }
            let layout = known.ok()??;
            let interpreters = layout.interpreters.wrapping_add(mapping.bias);
            Some(PythonLayout {
                interpreters,
                ..layout
            })
        })
    }

    pub fn prepare(&mut self, file: &MappedFile, parser: &mut Parser) {
        (self.0.entry(file.key)).or_insert_with(|| inspect(file, parser));
    }

    pub fn has_failed_on(&self, file: &MappedFile) -> bool {
        self.0.get(&file.key).is_some_and(Result::is_err)
    }
}

fn inspect(file: &MappedFile, parser: &mut Parser) -> Inspection {
    let notice = |version: &String| {
        tracing::warn!(
            "{:?} is Python {}, so it gets native frames only; Python frames need CPython 3.10 to \
             3.14 with the GIL",
            file.module,
            version.escape_debug(),
        );
    };
    let found = parser.python(file)?;
    Ok(found.and_then(|found| found.inspect_err(notice).ok()))
}

/// A Python function on a stack.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PythonCall {
    /// The position of the native frame that ran it. The number of native frames if that was cut.
    pub under: usize,
    pub name: Option<Arc<str>>,
}

/// Places `entries` among `native` frames. Both, and the result, are innermost first.
pub(super) fn place(
    entries: Vec<PythonEntry>,
    native: &[UserFrame],
    is_whole: bool,
) -> Vec<PythonCall> {
    let mut calls: Vec<PythonCall> = Vec::with_capacity(entries.len());
    let (mut placed, mut under) = (0, 0);
    for entry in entries {
        match entry {
            PythonEntry::Call(Some(name)) if &*name == INIT_TRAMPOLINE => {}
            PythonEntry::Call(name) => calls.push(PythonCall {
                under: native.len(),
                name,
            }),
            PythonEntry::OnNativeStack(address) => {
                let holds = |pair: &[UserFrame]| {
                    (pair[0].stack_pointer..pair[1].stack_pointer).contains(&address)
                };
                match native[under..].windows(2).position(holds) {
                    Some(distance) => under += distance,
                    None if is_whole => {}
                    None => under = native.len(),
                }
                calls[placed..]
                    .iter_mut()
                    .for_each(|call| call.under = under);
                placed = calls.len();
            }
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    fn positions(entries: Vec<PythonEntry>, is_whole: bool) -> Vec<usize> {
        let native = [100, 200, 300, 400].map(|stack_pointer| UserFrame {
            code_address: 1,
            stack_pointer,
        });
        place(entries, &native, is_whole)
            .iter()
            .map(|call| call.under)
            .collect()
    }

    #[test]
    fn calls_go_under_the_native_frame_that_holds_their_evaluator() {
        use PythonEntry::{Call, OnNativeStack};
        let entries = || {
            vec![
                Call(None),
                Call(None),
                OnNativeStack(150),
                Call(None),
                OnNativeStack(399),
            ]
        };
        assert_eq!(positions(entries(), true), [0, 0, 2]);

        let beyond = || {
            vec![
                Call(None),
                OnNativeStack(250),
                Call(None),
                OnNativeStack(900),
            ]
        };
        assert_eq!(positions(beyond(), false), [1, 4]);
        assert_eq!(positions(beyond(), true), [1, 1]);
    }
}
