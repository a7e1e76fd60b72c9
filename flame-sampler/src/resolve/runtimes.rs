//! Finding a process's runtime.

use std::cmp::Reverse;
use std::fs::File;
use std::io;
use std::sync::Arc;

use flame_ebpf::ProgramRuntime;
use flame_runtimes::{Finding, Inspection, Runtime, has_unwinder, is_loaded_on_demand};
use flame_unwind::walk::CodeAddress;
use foldhash::HashMap;

use crate::generated::Namer;
use crate::parser::{Parser, Retry};
use crate::sample::Sample;
use crate::track::{AddressSpace, FileKey, MappedFile, Mapping};
use crate::unread::UnreadRuntimes;

const MAX_FILES: usize = 16_384;
const NO_ACCESS: &str = "has memory that may not be read, so its generated code has no names; sample \
                         it as root (with sudo), or with CAP_SYS_PTRACE";

pub(super) struct Runtimes {
    /// What each file has of a runtime.
    files: HashMap<FileKey, Result<Inspection, Retry>>,
    /// What a user's processes of a runtime have said of themselves, or have added to its layout
    /// with modules that the next may have loaded since we last saw it.
    learnt: HashMap<(u32, FileKey), Finding>,
    pub namer: Namer,
    pub unread: UnreadRuntimes,
}

/// The file that has a process's runtime.
struct Holder<'a> {
    key: FileKey,
    /// What is added to its addresses.
    base: u64,
    inspection: &'a Inspection,
    finding: &'a Finding,
}

impl Runtimes {
    pub fn new(namer: Namer) -> Self {
        Self {
            files: HashMap::default(),
            learnt: HashMap::default(),
            namer,
            unread: UnreadRuntimes::default(),
        }
    }

    pub fn inspect(&mut self, file: &MappedFile, parser: &mut Parser) {
        if self.files.len().max(self.learnt.len()) > MAX_FILES {
            (self.files, self.learnt) = Default::default();
        }
        let known = self.files.entry(file.key).or_insert(Err(Retry::AtOnce));
        if known.as_ref().is_err_and(|retry| retry.is_due()) {
            *known = parser.inspection(file);
        }
    }

    pub fn is_in(&self, file: &MappedFile) -> bool {
        matches!(self.files.get(&file.key), Some(Ok(it)) if own_finding(it).is_some())
    }

    pub fn is_unwound_in(&self, file: &MappedFile) -> bool {
        matches!(self.files.get(&file.key), Some(Ok(it)) if it.finding.as_ref().is_some_and(is_unwound))
    }

    pub fn needs_second_program(&self, file: &MappedFile) -> bool {
        let finding = (self.files.get(&file.key)).and_then(|it| it.as_ref().ok()?.finding.as_ref());
        matches!(finding, Some(Finding::Runtime(it) | Finding::Running(it)) if is_loaded_on_demand(it.runtime))
    }

    pub fn has_failed_on(&self, file: &MappedFile) -> bool {
        self.files.get(&file.key).is_some_and(Result::is_err)
    }

    /// The runtime among the inspected files of `space`, which is a process of `user`.
    pub fn find(&mut self, space: &AddressSpace, user: u32) -> Option<Runtime> {
        let Holder {
            key, base, finding, ..
        } = self.holder(space)?;
        let learnt = self.learnt.get(&(user, key));
        let Finding::Runtime(mut layout) = *learnt.unwrap_or(finding) else {
            return None;
        };
        let known = layout;
        let files = space.mappings().iter().filter_map(|it| self.placed(it));
        files.for_each(|(_, module)| module.complete(&mut layout));
        if layout != known {
            self.learnt.insert((user, key), Finding::Runtime(layout));
        }
        Some(Runtime { base, layout })
    }

    /// The same for a sampled process. It inspects what is new, and notes a runtime that it cannot read.
    pub fn of_sample(
        &mut self,
        sample: &Sample,
        space: &AddressSpace,
        parser: &mut Parser,
    ) -> Option<Runtime> {
        (space.files()).for_each(|file| self.inspect(file, parser));
        let Holder {
            key, base, finding, ..
        } = self.holder(space)?;
        let key = (sample.task.uid, key);
        let mut finding = self.learnt.get(&key).unwrap_or(finding).clone();
        if let Finding::Running(layout) = finding {
            let memory = self.memory_of(sample)?;
            finding = parser.layout(&memory, &Runtime { base, layout })?;
            self.learnt.insert(key, finding.clone());
        }
        if let Finding::Unreadable(reason) = finding {
            self.unread.note(&sample.task, &reason);
        }
        let runtime = self.find(space, sample.task.uid)?;
        if has_unwinder(runtime.layout.runtime) {
            self.namer.note_runtime(&sample.task, runtime);
        }
        Some(runtime)
    }

    pub fn memory_of(&mut self, sample: &Sample) -> Option<Arc<File>> {
        let memory = self.namer.memory_of(sample);
        if (memory.as_ref()).is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied) {
            self.unread.note(&sample.task, NO_ACCESS);
        }
        memory.ok()
    }

    /// Whether the runtime of `space` has yet to describe itself to us.
    pub fn is_pending(&self, space: &AddressSpace, user: u32) -> bool {
        self.holder(space).is_some_and(|it| {
            matches!(it.finding, Finding::Running(_)) && !self.learnt.contains_key(&(user, it.key))
        })
    }

    /// Whether `space` has a runtime whose generated code we name, or may once it has started.
    pub fn unwinds(&self, space: &AddressSpace, user: u32) -> bool {
        let holder = self.holder(space);
        let finding = holder.map(|it| self.learnt.get(&(user, it.key)).unwrap_or(it.finding));
        finding.is_some_and(is_unwound)
    }

    /// Whether a perf map would add nothing to what we read of the runtime of `space`.
    pub fn names_generated_code(&self, space: &AddressSpace, user: u32) -> bool {
        let is_walked =
            |it: Holder<'_>| matches!(it.finding, Finding::Runtime(it) if it.dispatcher[0] != 0);
        self.unwinds(space, user) || self.holder(space).is_some_and(is_walked)
    }

    fn holder(&self, space: &AddressSpace) -> Option<Holder<'_>> {
        let holders = space.mappings().iter().filter_map(|mapping| {
            let (base, inspection) = self.placed(mapping)?;
            let holder = Holder {
                key: mapping.file()?.key,
                base,
                inspection,
                finding: own_finding(inspection)?,
            };
            Some((mapping.addresses.end - mapping.addresses.start, holder))
        });
        // A runtime may map a part of its file again, elsewhere.
        let rank = |(size, it): &(u64, Holder<'_>)| {
            (matches!(it.finding, Finding::Unreadable(_)), Reverse(*size))
        };
        holders.min_by_key(rank).map(|(_, it)| it)
    }

    /// How any process of the program whose code starts at `start_code` finds the runtime of `space`.
    pub fn for_program(
        &self,
        space: &AddressSpace,
        Runtime { base, layout }: Runtime,
        start_code: u64,
    ) -> Option<ProgramRuntime> {
        let holder = self.holder(space)?.inspection;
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

fn own_finding(inspection: &Inspection) -> Option<&Finding> {
    (inspection.finding.as_ref()).filter(|it| !matches!(it, Finding::Module(_)))
}

fn is_unwound(finding: &Finding) -> bool {
    matches!(finding, Finding::Runtime(it) | Finding::Running(it) if has_unwinder(it.runtime))
}
