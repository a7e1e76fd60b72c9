//! Finding a process's runtime, and placing its frames among the native ones.

use flame_ebpf::ProgramRuntime;
use flame_runtimes::{Frame, Inspection, Layout, Runtime, native_callers};
use flame_symbols::UserFrame;
use flame_unwind::walk::CodeAddress;
use foldhash::HashMap;

use crate::parser::{Parser, Retry};
use crate::sample::{RuntimeFunction, Sample};
use crate::track::{AddressSpace, FileKey, MappedFile, Mapping};

const MAX_FILES: usize = 16_384;

#[derive(Default)]
pub(super) struct Runtimes {
    /// What each file has of a runtime.
    files: HashMap<FileKey, Result<Inspection, Retry>>,
    /// What a user's processes of a runtime have added to its layout with their modules, which the
    /// next may have loaded since we last saw it.
    completed: HashMap<(u32, FileKey), Layout>,
}

/// A runtime's function on a stack.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RuntimeCall {
    /// The position of the native frame that ran it. The number of native frames if that was cut.
    pub under: usize,
    pub function: RuntimeFunction,
}

impl Runtimes {
    pub fn inspect(&mut self, file: &MappedFile, parser: &mut Parser) {
        if self.files.len() > MAX_FILES {
            *self = Self::default();
        }
        let known = self.files.entry(file.key).or_insert(Err(Retry::AtOnce));
        if known.as_ref().is_err_and(|retry| retry.is_due()) {
            *known = parser.inspection(file);
            if let Ok(Inspection {
                notice: Some(notice),
                ..
            }) = known
            {
                tracing::warn!("{:?} {}", file.module, notice.escape_debug());
            }
        }
    }

    pub fn is_in(&self, file: &MappedFile) -> bool {
        matches!(self.files.get(&file.key), Some(Ok(it)) if it.layout().is_some())
    }

    pub fn has_failed_on(&self, file: &MappedFile) -> bool {
        self.files.get(&file.key).is_some_and(Result::is_err)
    }

    /// The runtime among the inspected files of `space`, which is a process of `user`.
    pub fn find(&mut self, space: &AddressSpace, user: u32) -> Option<Runtime> {
        let (key, mut runtime, _) = self.holder(space)?;
        let own = runtime.layout;
        let files = space.mappings().iter().filter_map(|it| self.placed(it));
        files.for_each(|(_, module)| module.complete(&mut runtime.layout));
        if runtime.layout == own {
            runtime.layout = *self.completed.get(&(user, key)).unwrap_or(&own);
        } else if self.completed.len() < MAX_FILES {
            self.completed.insert((user, key), runtime.layout);
        }
        Some(runtime)
    }

    /// The file that has the runtime of `space`, and that runtime without its modules.
    fn holder(&self, space: &AddressSpace) -> Option<(FileKey, Runtime, &Inspection)> {
        space.mappings().iter().find_map(|mapping| {
            let (base, holder) = self.placed(mapping)?;
            let layout = holder.layout()?;
            Some((mapping.file()?.key, Runtime { base, layout }, holder))
        })
    }

    /// How any process of the program whose code starts at `start_code` finds the runtime of `space`.
    pub fn for_program(
        &self,
        space: &AddressSpace,
        Runtime { base, layout }: Runtime,
        start_code: u64,
    ) -> Option<ProgramRuntime> {
        let (.., holder) = self.holder(space)?;
        let (program_base, program) = self.placed(space.find(CodeAddress(start_code))?)?;
        let (address, library) = match program.loader_slot {
            _ if std::ptr::eq(program, holder) => (base, 0),
            0 => return None,
            slot => (program_base.wrapping_add(slot), holder.dynamic_section),
        };
        Some(ProgramRuntime {
            distance: address.wrapping_sub(start_code),
            library,
            layout,
        })
    }

    /// Takes the runtime's frames out of a walked sample. They are innermost first.
    pub fn calls(&self, sample: &mut Sample, space: &AddressSpace) -> Vec<RuntimeCall> {
        let (frames, functions): (Vec<_>, Vec<_>) = sample.runtime_frames.drain(..).unzip();
        if frames.is_empty() {
            return Vec::new();
        }
        let needs_evaluator = frames
            .iter()
            .any(|it| it.stack_address == Frame::IN_NEXT_EVALUATOR);
        let runtime = needs_evaluator.then(|| self.holder(space)).flatten();
        let evaluator =
            runtime.map(|(_, it, _)| it.layout.evaluator.map(|part| it.addresses(part)));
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

    /// What is known of a mapping's file, and what is added to its addresses there.
    fn placed(&self, mapping: &Mapping) -> Option<(u64, &Inspection)> {
        let inspection = self.files.get(&mapping.file()?.key)?.as_ref().ok()?;
        let start = mapping.addresses.start;
        Some((
            inspection.base(start, mapping.file_offset(CodeAddress(start)))?,
            inspection,
        ))
    }
}
