//! What is learnt of a file once, for all the processes that map it.

use std::ops::Range;

use bytemuck::Zeroable;
use flame_unwind::Elf;
use flame_unwind::walk::FileOffset;
use object::elf::{DT_DEBUG, PT_DYNAMIC};
use object::read::elf::{Dyn, ProgramHeader};
use serde::{Deserialize, Serialize};

use crate::reader::Finding;
use crate::registry::READERS;
use crate::walker::Layout;

/// A file's runtime, and what it takes to find that in a process. Addresses are the file's own.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inspection {
    /// The words of a [`Layout`].
    layout: Option<Vec<u64>>,
    is_module: bool,
    /// Why it has a runtime that cannot be read.
    pub notice: Option<String>,
    code: Vec<(Range<u64>, FileOffset)>,
    /// The dynamic section, by which the loader's list of libraries knows the file.
    pub dynamic_section: u64,
    /// Where the loader puts the address of that list in a program, or 0.
    pub loader_slot: u64,
}

impl Inspection {
    /// Asks each runtime.
    pub fn of(elf: &Elf<'_>) -> Self {
        let (dynamic_section, loader_slot) = dynamic_addresses(elf).unwrap_or_default();
        let mut inspection = Self {
            code: elf.code_placement().collect(),
            dynamic_section,
            loader_slot,
            ..Self::default()
        };
        let readers = READERS.iter().filter(|_| elf.is_walkable());
        for (runtime, finding) in readers.filter_map(|it| Some((it.0, it.1.detect(elf)?))) {
            inspection.is_module = matches!(finding, Finding::Module(_));
            match finding {
                Finding::Runtime(layout) | Finding::Module(layout) => {
                    let layout = [Layout { runtime, ..layout }];
                    inspection.layout = Some(bytemuck::cast_slice(&layout).into());
                }
                Finding::Unreadable(notice) => inspection.notice = Some(notice),
            }
        }
        inspection
    }

    /// Whether it is as small as [`Inspection::of`] makes one.
    pub fn is_plausible(&self) -> bool {
        let words = self.layout.as_ref().map_or(0, Vec::len);
        self.code.len() + words + self.notice.as_ref().map_or(0, String::len) < 1024
    }

    /// That of the runtime in this file.
    pub fn layout(&self) -> Option<Layout> {
        self.any_layout().filter(|_| !self.is_module)
    }

    /// Adds what this file knows, if it is a module of that runtime.
    pub fn complete(&self, layout: &mut Layout) {
        let own = self.any_layout().filter(|_| self.is_module);
        let own = own.filter(|it| it.runtime == layout.runtime);
        let more = own.unwrap_or_else(Zeroable::zeroed).offsets;
        (layout.offsets.iter_mut().zip(more)).for_each(|(word, more)| *word |= more);
    }

    /// What is added to the file's addresses, given where the code at `offset` is mapped.
    pub fn base(&self, address: u64, offset: FileOffset) -> Option<u64> {
        // A mapping starts at the page of its segment's start.
        let ends_after = |(own, start): &&(Range<u64>, FileOffset)| {
            start.0.saturating_add(own.end.saturating_sub(own.start)) > offset.0
        };
        let (own, start) = self.code.iter().find(ends_after)?;
        Some(
            address
                .wrapping_sub(offset.0)
                .wrapping_add(start.0)
                .wrapping_sub(own.start),
        )
    }

    fn any_layout(&self) -> Option<Layout> {
        bytemuck::try_pod_read_unaligned(bytemuck::cast_slice(self.layout.as_ref()?)).ok()
    }
}

fn dynamic_addresses(elf: &Elf<'_>) -> Option<(u64, u64)> {
    let object::File::Elf64(file) = &elf.object else {
        return None;
    };
    let endian = file.endian();
    let mut segments = file.elf_program_headers().iter();
    let segment = segments.find(|it| it.p_type(endian) == PT_DYNAMIC)?;
    let (start, entries) = (
        segment.p_vaddr(endian),
        segment.dynamic(endian, elf.data).ok()??,
    );
    let slot = entries.iter().position(|it| it.d_tag(endian) == DT_DEBUG);
    Some((
        start,
        slot.map_or(0, |it| start.wrapping_add(16 * it as u64 + 8)),
    ))
}
