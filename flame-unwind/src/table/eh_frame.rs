//! Reading `.eh_frame`, the unwind information that C, C++ and Rust binaries keep when stripped.

use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, EhFrameHdr, FrameDescriptionEntry, LittleEndian, UnwindContext,
    UnwindSection,
};
use object::read::elf::ProgramHeader;

use super::dwarf::{Bytes, Section};
use crate::Elf;
use crate::arch::for_file;
use crate::arch::rule::{Rule, RuleKind};
use crate::coverage::Coverage;

pub(super) type Entry<'data> = FrameDescriptionEntry<Bytes<'data>>;

pub(crate) fn cover(elf: &Elf<'_>, coverage: &mut Coverage) {
    let Some(eh_frame) = EhFrame::find(elf) else {
        return;
    };
    let mut context = UnwindContext::new();
    for entry in eh_frame.entries() {
        eh_frame.cover_entry(elf, &entry, &mut context, coverage);
    }
}

/// What `.eh_frame_hdr` says about one address.
pub(super) enum Around<'data> {
    Entry(Entry<'data>),
    /// All from the entry before to the entry after.
    Gap(Range<u64>),
}

/// The address ranges of the functions that have unwind information, in no order.
pub(crate) fn function_ranges(elf: &Elf<'_>) -> Vec<Range<u64>> {
    EhFrame::find(elf).map_or_else(Vec::new, |eh_frame| {
        eh_frame
            .entries()
            .map(|entry| addresses_of(&entry))
            .collect()
    })
}

pub(super) fn addresses_of(entry: &Entry<'_>) -> Range<u64> {
    entry.initial_address()..entry.end_address()
}

pub(super) struct EhFrame<'data> {
    section: Section<'data>,
    bases: BaseAddresses,
}

impl<'data> EhFrame<'data> {
    pub fn find(elf: &Elf<'data>) -> Option<Self> {
        if !elf.is_walkable() {
            return None;
        }
        let addresses = elf
            .section_addresses(".eh_frame")
            .or_else(|| Some(address_from_header(elf)?..u64::MAX))?;
        let mut section = Section::new(elf.bytes_in(&addresses), LittleEndian);
        section.set_vendor(for_file!(elf, |arch| arch::cfi::VENDOR));
        Some(Self {
            section,
            bases: BaseAddresses::default().set_eh_frame(addresses.start),
        })
    }

    pub fn cover_entry(
        &self,
        elf: &Elf<'_>,
        entry: &Entry<'data>,
        context: &mut UnwindContext<usize>,
        coverage: &mut Coverage,
    ) {
        // An entry may claim any length, and PLT entries expand to rows in proportion to theirs.
        let Some(offsets) = elf.code_offsets(&addresses_of(entry)) else {
            return;
        };
        let start = entry.initial_address();
        let addresses = start..start + (offsets.end.0 - offsets.start.0);
        if entry.is_signal_trampoline() {
            return coverage.add_uniform(addresses, Rule::of_kind(RuleKind::Signal));
        }
        let Ok(mut table) = entry.rows(&self.section, &self.bases, context) else {
            return;
        };
        let (mut rows, mut described_to) = (Vec::new(), start);
        while let Ok(Some(row)) = table.next_row() {
            described_to = row.end_address().min(addresses.end);
            let row_addresses = row.start_address()..described_to;
            for_file!(elf, |arch| {
                arch::cfi::translate(row, row_addresses, &self.section, &mut rows);
            });
        }
        coverage.add(start..described_to, rows);
    }

    /// `None` where there is no [`index`].
    pub fn around(&self, elf: &Elf<'_>, address: u64) -> Option<Around<'data>> {
        let (index, target) = index(elf)?;
        let next = index.partition_point(|[start, _]| target(*start) <= address);
        let end = index
            .get(next)
            .map_or(u64::MAX, |[start, _]| target(*start));
        let Some([_, entry]) = index[..next].last() else {
            return Some(Around::Gap(0..end));
        };
        let offset = target(*entry).checked_sub(self.bases.eh_frame.section?)?;
        let offset = gimli::EhFrameOffset(offset.try_into().ok()?);
        let entry = (self.section)
            .fde_from_offset(&self.bases, offset, Section::cie_from_offset)
            .ok()?;
        let gap = entry.end_address()..end;
        match entry.contains(address) {
            true => Some(Around::Entry(entry)),
            false => gap.contains(&address).then_some(Around::Gap(gap)),
        }
    }

    /// The entries up to the first damage that hides where the next one starts.
    fn entries(&self) -> impl Iterator<Item = Entry<'data>> {
        let mut entries = self.section.entries(&self.bases);
        std::iter::from_fn(move || entries.next().ok().flatten()).filter_map(|entry| match entry {
            CieOrFde::Cie(_) => None,
            CieOrFde::Fde(partial) => partial.parse(Section::cie_from_offset).ok(),
        })
    }
}

/// Where the described functions start, ascending.
pub(super) fn starts(elf: &Elf<'_>) -> Option<impl Iterator<Item = u64>> {
    let (index, target) = index(elf)?;
    Some(index.iter().map(move |[start, _]| target(*start)))
}

type Word = [u8; 4];
type Index<'data> = &'data [[Word; 2]];

/// Each function's start and entry, and what makes addresses of them. `None` where the sorted index
/// is missing or damaged, or not in the linkers' usual encoding.
fn index<'data>(elf: &Elf<'data>) -> Option<(Index<'data>, impl Fn(Word) -> u64 + use<>)> {
    /// Version 1, with 32-bit numbers that are relative to the header.
    const USUAL: &[u8] = &[1, 0x1b, 0x03, 0x3b];
    let header = header_address(elf)?;
    let (words, _) = elf.bytes_at(header).strip_prefix(USUAL)?.as_chunks::<4>();
    let count = u32::from_le_bytes(*words.get(1)?) as usize;
    let target = move |word| header.wrapping_add_signed(i32::from_le_bytes(word).into());
    Some((words[2..].as_chunks::<2>().0.get(..count)?, target))
}

/// Finds `.eh_frame` as the C++ runtime does, for files without section headers.
fn address_from_header(elf: &Elf<'_>) -> Option<u64> {
    let address = header_address(elf)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(address);
    let parsed = EhFrameHdr::new(elf.bytes_at(address), LittleEndian).parse(&bases, 8);
    parsed.ok()?.eh_frame_ptr().direct().ok()
}

fn header_address(elf: &Elf<'_>) -> Option<u64> {
    let object::File::Elf64(file) = &elf.object else {
        return None;
    };
    let mut segments = file.elf_program_headers().iter();
    let header = segments.find(|it| it.p_type(file.endian()) == object::elf::PT_GNU_EH_FRAME)?;
    Some(header.p_vaddr(file.endian()))
}
