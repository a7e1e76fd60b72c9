//! The frames of a profile that stand for each place in the code.

use std::sync::Arc;

use flame_profile::{Frame, FrameId, FrameKind, Profile};
use flame_unwind::names::Location;

use super::late_names::LateNames;
use super::names::Names;
use super::place::Place;
use crate::jit::{JitNames, JitProcess};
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
    pub fn expand(&mut self, place: &Place<'_>) -> Expansion {
        let named = match *place {
            Place::File(file, offset) => return self.expand_in_file(file, offset),
            Place::Kernel(address) => (self.names.in_kernel(address).cloned())
                .map(|(name, offset)| self.plain(&name, "kernel", FrameKind::Kernel, Some(offset))),
            Place::Python(name) => {
                name.map(|name| self.plain(name, "", FrameKind::Interpreted, None))
            }
            Place::Jit(process, address) => process.and_then(|it| self.of_jit(it, address)),
            Place::Unmapped => None,
        };
        Expansion {
            frame: named.unwrap_or_else(|| self.unnamed(place)),
            inlined: Vec::new(),
            is_named: named.is_some(),
        }
    }

    pub fn of_jit(&mut self, process: &Arc<JitProcess>, address: u64) -> Option<FrameId> {
        let (name, offset) = self.jit_names.get(process, address)?;
        Some(self.plain(&name, "", FrameKind::Jit, offset))
    }

    pub fn anonymous(&mut self) -> FrameId {
        self.plain("[anonymous]", "", FrameKind::Jit, None)
    }

    pub fn marker(&mut self, name: &str) -> FrameId {
        self.plain(name, "", FrameKind::Marker, None)
    }

    fn unnamed(&mut self, place: &Place<'_>) -> FrameId {
        match *place {
            Place::Kernel(_) => self.plain("[kernel]", "kernel", FrameKind::Kernel, None),
            Place::Python(_) => self.plain("[python]", "", FrameKind::Interpreted, None),
            Place::Jit(process, address) => process
                .and_then(|it| self.late_names.placeholder(&mut self.profile, it, address))
                .unwrap_or_else(|| self.anonymous()),
            Place::File(..) | Place::Unmapped => {
                self.plain("[unknown]", "", FrameKind::Native, None)
            }
        }
    }

    fn expand_in_file(&mut self, file: &MappedFile, file_offset: u64) -> Expansion {
        let module = &file.module;
        let location = self.names.in_file(file, file_offset).cloned();
        let location = location.unwrap_or_else(|| Location::unknown(file_offset));
        let build = (self.profile).intern_name(self.names.build_of(file).unwrap_or_default());
        let start = location.function_start;
        let offset =
            start.and_then(|it| u32::try_from(file_offset.checked_sub(it.file_offset)?).ok());
        let mut frames = Vec::new();
        for function in &location.functions {
            let frame = Frame {
                module: self.profile.intern_name(module),
                build,
                file: self.profile.intern_name(&function.file),
                line: function.line,
                offset: offset.filter(|_| self.keep_offsets && frames.is_empty()),
                inlined: !frames.is_empty(),
                ..Frame::new(self.profile.intern_name(&function.name), FrameKind::Native)
            };
            frames.push(self.profile.intern_frame(frame));
        }
        let is_named = !frames.is_empty();
        let mut unnamed = |name: String, offset: Option<u32>| {
            let frame = Frame {
                module: self.profile.intern_name(module),
                build,
                fingerprint: location.fingerprint,
                offset: offset.filter(|_| self.keep_offsets),
                ..Frame::new(self.profile.intern_name(&name), FrameKind::Native)
            };
            self.profile.intern_frame(frame)
        };
        let frame = match start {
            _ if is_named => frames.remove(0),
            Some(start) => unnamed(format!("[{module}+{:#x}]", start.address), offset),
            // With no function to count from, the offset is that in the file.
            None => unnamed(format!("[{module}]"), file_offset.try_into().ok()),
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
