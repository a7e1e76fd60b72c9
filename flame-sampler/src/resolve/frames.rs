//! The frames of a profile that stand for each place in the code.

use std::sync::Arc;

use flame_profile::{Frame, FrameId, FrameKind, Profile};
use flame_symbols::{Location, unnamed_frame};
use flame_unwind::walk::{CodeAddress, FileOffset};

use super::code_site::CodeSite;
use super::late_names::LateNames;
use super::names::Names;
use crate::jit::{JitNames, JitProcess};
use crate::sample::RuntimeFunction;
use crate::track::MappedFile;

/// A profile, and the sources of its names.
pub(super) struct Frames {
    pub profile: Profile,
    pub names: Names,
    pub jit_names: JitNames,
    pub late_names: LateNames,
    pub keep_offsets: bool,
}

/// The frames that one place stands for.
pub(super) struct Expansion {
    pub frame: FrameId,
    /// The functions inlined into `frame`, outermost first.
    pub inlined: Vec<FrameId>,
    pub is_named: bool,
}

impl Frames {
    pub fn expand(&mut self, place: &CodeSite<'_>) -> Expansion {
        let named = match *place {
            CodeSite::File(file, offset) => return self.expand_in_file(file, offset),
            CodeSite::Kernel(address) => (self.names.in_kernel(address).cloned())
                .map(|(name, offset)| self.plain(&name, "kernel", FrameKind::Kernel, Some(offset))),
            CodeSite::Runtime(RuntimeFunction::Named {
                name,
                file,
                line,
                start_line,
                module,
            }) => {
                let frame = Frame {
                    file: self.profile.intern_name(file),
                    line: *line,
                    start_line: *start_line,
                    module: self.profile.intern_name(module),
                    ..Frame::new(self.profile.intern_name(name), FrameKind::Interpreted)
                };
                Some(self.profile.intern_frame(frame))
            }
            CodeSite::Runtime(RuntimeFunction::Stub(name)) => {
                Some(self.plain(name, "", FrameKind::Native, None))
            }
            CodeSite::Jit(process, address) => process.and_then(|it| self.of_jit(it, address)),
            CodeSite::Runtime(RuntimeFunction::Unread(_)) | CodeSite::Unmapped => None,
        };
        Expansion {
            frame: named.unwrap_or_else(|| self.unnamed(place)),
            inlined: Vec::new(),
            is_named: named.is_some(),
        }
    }

    pub fn of_jit(&mut self, process: &Arc<JitProcess>, address: CodeAddress) -> Option<FrameId> {
        let (name, offset) = self.jit_names.get(process, address)?;
        Some(self.plain(&name, "", FrameKind::Jit, Some(offset)))
    }

    pub fn anonymous(&mut self) -> FrameId {
        self.plain("[anonymous]", "", FrameKind::Jit, None)
    }

    pub fn marker(&mut self, name: &str) -> FrameId {
        self.plain(name, "", FrameKind::Marker, None)
    }

    fn unnamed(&mut self, place: &CodeSite<'_>) -> FrameId {
        match *place {
            CodeSite::Kernel(_) => self.plain("[kernel]", "kernel", FrameKind::Kernel, None),
            CodeSite::Runtime(RuntimeFunction::Unread(name)) => {
                self.plain(name, "", FrameKind::Interpreted, None)
            }
            CodeSite::Jit(process, address) => process
                .and_then(|it| self.late_names.placeholder(&mut self.profile, it, address))
                .unwrap_or_else(|| self.anonymous()),
            CodeSite::File(..) | CodeSite::Runtime(_) | CodeSite::Unmapped => {
                self.plain("[unknown]", "", FrameKind::Native, None)
            }
        }
    }

    fn expand_in_file(&mut self, file: &MappedFile, file_offset: FileOffset) -> Expansion {
        let module = &file.module;
        let location = self.names.in_file(file, file_offset).cloned();
        let location = location.unwrap_or_else(|| Location::unknown(file_offset));
        let build = (self.profile).intern_name(self.names.build_of(file).unwrap_or_default());
        let offset =
            (location.offset_in_function(file_offset)).and_then(|it| u32::try_from(it).ok());
        let mut frames = Vec::new();
        for function in &location.functions {
            let [folder, file] = self.profile.intern_path(&function.file);
            let frame = Frame {
                module: self.profile.intern_name(module),
                build,
                file,
                folder,
                line: function.line,
                start_line: function.start_line,
                offset: offset.filter(|_| self.keep_offsets && frames.is_empty()),
                inlined: !frames.is_empty(),
                ..Frame::new(self.profile.intern_name(&function.name), FrameKind::Native)
            };
            frames.push(self.profile.intern_frame(frame));
        }
        let is_named = !frames.is_empty();
        let frame = if is_named {
            frames.remove(0)
        } else {
            let name = unnamed_frame(module, location.function_start.map(|it| it.address));
            // With no function to count from, the offset is that in the file.
            let offset = offset.or(file_offset.0.try_into().ok());
            let frame = Frame {
                module: self.profile.intern_name(module),
                build,
                fingerprint: location.fingerprint,
                offset: offset.filter(|_| self.keep_offsets),
                ..Frame::new(self.profile.intern_name(&name), FrameKind::Native)
            };
            self.profile.intern_frame(frame)
        };
        Expansion {
            frame,
            inlined: frames,
            is_named,
        }
    }

    fn plain(&mut self, name: &str, module: &str, kind: FrameKind, offset: Option<u32>) -> FrameId {
        let frame = Frame {
            module: self.profile.intern_name(module),
            offset: offset.filter(|_| self.keep_offsets),
            ..Frame::new(self.profile.intern_name(name), kind)
        };
        self.profile.intern_frame(frame)
    }
}
