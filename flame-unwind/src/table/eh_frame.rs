//! Reading `.eh_frame`, the unwind information that C, C++ and Rust binaries keep when stripped.

use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, EhFrameHdr, EndianSlice, FrameDescriptionEntry, LittleEndian,
    UnwindContext, UnwindSection,
};
use object::read::elf::ProgramHeader;

use super::{Coverage, cfi_rule};
use crate::Elf;
use crate::walk::{Rule, RuleKind};

pub(super) type Bytes<'data> = EndianSlice<'data, LittleEndian>;
pub(super) type Section<'data> = gimli::EhFrame<Bytes<'data>>;

pub(super) fn cover(elf: &Elf<'_>, coverage: &mut Coverage) {
    let Some(eh_frame) = EhFrame::find(elf) else {
        return;
    };
    let mut context = UnwindContext::new();
    let mut rows = Vec::new();
    for entry in eh_frame.entries() {
        // An entry may claim any length, and PLT entries expand to rows in proportion to theirs.
        let Some(offsets) = elf.code_offsets(&addresses_of(&entry)) else {
            continue;
        };
        let start = entry.initial_address();
        let addresses = start..start + (offsets.end - offsets.start);
        if entry.is_signal_trampoline() {
            coverage.add_uniform(addresses, Rule::of_kind(RuleKind::Signal));
            continue;
        }
        let Ok(mut table) = entry.rows(&eh_frame.section, &eh_frame.bases, &mut context) else {
            continue;
        };
        let mut described_to = start;
        while let Ok(Some(row)) = table.next_row() {
            described_to = row.end_address().min(addresses.end);
            let row_addresses = row.start_address()..described_to;
            cfi_rule::translate(row, row_addresses, &eh_frame.section, &mut rows);
        }
        coverage.add(start..described_to, rows.drain(..));
    }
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

fn addresses_of(entry: &FrameDescriptionEntry<Bytes<'_>>) -> Range<u64> {
    entry.initial_address()..entry.end_address()
}

struct EhFrame<'data> {
    section: Section<'data>,
    bases: BaseAddresses,
}

impl<'data> EhFrame<'data> {
    fn find(elf: &Elf<'data>) -> Option<Self> {
        if !elf.is_x86_64() {
            return None;
        }
        let addresses = elf
            .section_addresses(".eh_frame")
            .or_else(|| Some(address_from_header(elf)?..u64::MAX))?;
        Some(Self {
            section: Section::new(elf.bytes_in(&addresses), LittleEndian),
            bases: BaseAddresses::default().set_eh_frame(addresses.start),
        })
    }

    /// The entries up to the first damage that hides where the next one starts.
    fn entries(&self) -> impl Iterator<Item = FrameDescriptionEntry<Bytes<'data>>> {
        let mut entries = self.section.entries(&self.bases);
        std::iter::from_fn(move || entries.next().ok().flatten()).filter_map(|entry| match entry {
            CieOrFde::Cie(_) => None,
            CieOrFde::Fde(partial) => partial.parse(Section::cie_from_offset).ok(),
        })
    }
}

/// Finds `.eh_frame` as the C++ runtime does, for files without section headers.
fn address_from_header(elf: &Elf<'_>) -> Option<u64> {
    let object::File::Elf64(file) = &elf.object else {
        return None;
    };
    let mut segments = file.elf_program_headers().iter();
    let header = segments.find(|it| it.p_type(file.endian()) == object::elf::PT_GNU_EH_FRAME)?;
    let address = header.p_vaddr(file.endian());
    let bases = BaseAddresses::default().set_eh_frame_hdr(address);
    let parsed = EhFrameHdr::new(elf.bytes_at(address), LittleEndian).parse(&bases, 8);
    parsed.ok()?.eh_frame_ptr().direct().ok()
}
