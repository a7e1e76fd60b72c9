//! An executable or library, seen through its segments and sections.

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{
    Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SegmentFlags, SymbolFlags,
};
use serde::{Deserialize, Serialize};

use crate::arch::{aarch64, machine, x86_64};
use crate::walk::FileOffset;

/// Linkers write about four, and every look-up of an address searches them.
const MAX_SEGMENTS: usize = 64;

/// Why a file gives no table.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The headers are damaged, or this is not ELF.
    #[error("not a readable ELF file: {0}")]
    Malformed(#[from] object::Error),
    /// The code is for another machine.
    #[error("neither x86-64 nor aarch64 code")]
    Architecture,
    /// Table offsets have 32 bits.
    #[error("code lies more than 4 GiB into the file")]
    TooLarge,
}

/// What locates a file's separate debug file, and tells whether one found belongs to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The GNU build id, which any user can forge.
    pub build_id: Option<Vec<u8>>,
    /// The file name in `.gnu_debuglink`.
    pub debug_link: Option<Vec<u8>>,
    /// The addresses of `.text`, which a debug file repeats.
    pub text: Option<Range<u64>>,
    /// Whether the file has DWARF of its own.
    pub has_dwarf: bool,
}

/// A parsed ELF file. Addresses are the file's own virtual addresses, as `objdump` shows them.
pub struct Elf<'data> {
    /// The whole file.
    pub data: &'data [u8],
    /// Its symbols and sections.
    pub object: object::File<'data>,
    segments: Vec<Segment>,
}

/// The part of a loadable segment that the file backs.
struct Segment {
    addresses: Range<u64>,
    file_offset: u64,
    executable: bool,
}

impl<'data> Elf<'data> {
    /// Reads the headers.
    pub fn parse(data: &'data [u8]) -> Result<Self, Error> {
        let object = object::File::parse(data)?;
        let segments = object
            .segments()
            .filter_map(|segment| {
                let (file_offset, size) = segment.file_range();
                let present = size.min((data.len() as u64).checked_sub(file_offset)?);
                Some(Segment {
                    addresses: segment.address()..segment.address().checked_add(present)?,
                    file_offset,
                    executable: matches!(segment.flags(),
                        SegmentFlags::Elf { p_flags } if p_flags & object::elf::PF_X != 0),
                })
            })
            .take(MAX_SEGMENTS)
            .collect();
        Ok(Self {
            data,
            object,
            segments,
        })
    }

    /// Hides the section headers of the 64-bit file in `data`. The kernel never reads them, so a
    /// program runs however damaged they are, and its segments still give its unwind table.
    pub fn hide_sections(data: &mut [u8]) {
        type Header = object::elf::FileHeader64<object::LittleEndian>;
        if let Ok((header, _)) = object::from_bytes_mut::<Header>(data) {
            header.e_shoff.set(object::LittleEndian, 0);
        }
    }

    /// What locates and checks the separate debug file.
    pub fn identity(&self) -> Identity {
        let debug_link = self.object.gnu_debuglink().ok().flatten();
        Identity {
            build_id: self.object.build_id().ok().flatten().map(Vec::from),
            debug_link: debug_link.map(|(name, _)| name.into()),
            text: self.section_addresses(".text"),
            has_dwarf: self.object.has_debug_symbols(),
        }
    }

    /// The note that holds Go's own build id.
    pub fn go_build_id(&self) -> Option<&'data [u8]> {
        self.object.section_by_name(".note.go.buildid")?.data().ok()
    }

    /// The file offset and the symbol of each function that the file defines. An indirect
    /// function is left out, as its symbol leads to the code that chooses it.
    pub fn functions(&self) -> impl Iterator<Item = (FileOffset, &'data str)> {
        let symbols = self.object.symbols().chain(self.object.dynamic_symbols());
        symbols.filter_map(|symbol| {
            let is_function = matches!(symbol.flags(),
                SymbolFlags::Elf { st_info, .. } if st_info & 0xf == object::elf::STT_FUNC);
            (is_function && !symbol.is_undefined() && self.is_native()).then_some(())?;
            Some((self.code_offset(symbol.address())?, symbol.name().ok()?))
        })
    }

    /// The path of the dynamic linker that a 64-bit program asks for.
    pub fn dynamic_linker(&self) -> Option<&'data [u8]> {
        let object::File::Elf64(file) = &self.object else {
            return None;
        };
        let mut segments = file.elf_program_headers().iter();
        segments.find_map(|it| it.interpreter(file.endian(), self.data).ok()?)
    }

    /// The address at which the byte of code at `file_offset` is loaded.
    pub fn code_address(&self, FileOffset(file_offset): FileOffset) -> Option<u64> {
        self.code_segments().find_map(|segment| {
            let distance = file_offset.checked_sub(segment.file_offset)?;
            let address = segment.addresses.start.checked_add(distance)?;
            segment.addresses.contains(&address).then_some(address)
        })
    }

    /// The reverse of [`Elf::code_address`].
    pub fn code_offset(&self, address: u64) -> Option<FileOffset> {
        Some(self.code_offsets(&(address..address))?.start)
    }

    /// The file offsets of a range of addresses, cut at the end of its segment of code.
    pub fn code_offsets(&self, addresses: &Range<u64>) -> Option<Range<FileOffset>> {
        let segment = self
            .code_segments()
            .find(|segment| segment.addresses.contains(&addresses.start))?;
        let offset = |address| FileOffset(address - segment.addresses.start + segment.file_offset);
        let end = addresses.end.clamp(addresses.start, segment.addresses.end);
        Some(offset(addresses.start)..offset(end))
    }

    /// The bytes from `address` to the end of its segment; empty where nothing is loaded.
    pub fn bytes_at(&self, address: u64) -> &'data [u8] {
        let mut segments = self.segments.iter();
        let Some(segment) = segments.find(|segment| segment.addresses.contains(&address)) else {
            return &[];
        };
        let start = segment.file_offset + (address - segment.addresses.start);
        &self.data[start as usize..][..(segment.addresses.end - address) as usize]
    }

    /// The bytes of `addresses`, as far as one segment holds them.
    pub fn bytes_in(&self, addresses: &Range<u64>) -> &'data [u8] {
        let bytes = self.bytes_at(addresses.start);
        let length = addresses.end.saturating_sub(addresses.start);
        &bytes[..length.min(bytes.len() as u64) as usize]
    }

    /// Where the instructions are, ascending and disjoint. Segments may hold constants too, so
    /// they count only in a file without sections.
    pub(crate) fn code_ranges(&self) -> Vec<Range<u64>> {
        let sections = self.object.sections();
        let mut ranges: Vec<_> = sections
            .filter(|section| section.kind() == SectionKind::Text)
            .map(|section| self.loaded(section.address(), section.size()))
            .collect();
        if ranges.is_empty() {
            ranges.extend(self.code_segments().map(|it| it.addresses.clone()));
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| next.start < kept.end);
        ranges
    }

    /// The address and bytes of each segment that holds no code.
    pub(crate) fn data_segments(&self) -> impl DoubleEndedIterator<Item = (u64, &'data [u8])> {
        let segments = self.segments.iter().filter(|segment| !segment.executable);
        segments.map(|it| (it.addresses.start, self.bytes_in(&it.addresses)))
    }

    /// The sections of stubs through which calls reach other files.
    pub fn plt_sections(&self) -> impl Iterator<Item = Range<u64>> {
        const MAX_PLT_BYTES: u64 = 8 << 20;
        let names = [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter();
        let sections = names.filter_map(|name| self.object.section_by_name(name));
        sections.map(|it| self.loaded(it.address(), it.size().min(MAX_PLT_BYTES)))
    }

    fn loaded(&self, address: u64, size: u64) -> Range<u64> {
        address..address + size.min(self.bytes_at(address).len() as u64)
    }

    /// Where the section called `name` is loaded.
    pub fn section_addresses(&self, name: &str) -> Option<Range<u64>> {
        let section = self.object.section_by_name(name)?;
        Some(section.address()..section.address().checked_add(section.size())?)
    }

    /// Whether the file needs symbols from others.
    pub(crate) fn has_imports(&self) -> bool {
        (self.object.dynamic_symbols()).any(|it| it.is_undefined() && !it.is_weak())
    }

    /// The `e_machine` of a little-endian 64-bit file.
    pub(crate) fn machine(&self) -> Option<u16> {
        match &self.object {
            object::File::Elf64(file) if file.is_little_endian() => {
                Some(file.elf_header().e_machine(file.endian()))
            }
            _ => None,
        }
    }

    /// Whether it is for an architecture whose code we can follow.
    pub fn is_walkable(&self) -> bool {
        matches!(
            self.machine(),
            Some(x86_64::machine::ELF_MACHINE | aarch64::machine::ELF_MACHINE)
        )
    }

    /// Whether it is for that of this machine.
    pub fn is_native(&self) -> bool {
        self.machine() == Some(machine::ELF_MACHINE)
    }

    /// The addresses of each segment of code, with the file offset of its start.
    pub fn code_placement(&self) -> impl Iterator<Item = (Range<u64>, FileOffset)> {
        (self.code_segments()).map(|it| (it.addresses.clone(), FileOffset(it.file_offset)))
    }

    fn code_segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.executable)
    }
}
