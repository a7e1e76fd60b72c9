//! Rules for the few pieces of a C library's assembly that have no unwind information.

use object::Object;

use super::Coverage;
use crate::Elf;
use crate::walk::{Rule, RuleKind};

const SYSCALL: &[u8] = &[0x0f, 0x05];
/// The dynamic linker's entry code, the longest known, has 60 bytes.
const MAX_ENTRY_BYTES: u64 = 64;
/// `syscall; test; jl; jz; ret`, between the two halves of glibc's `clone` and `clone3`.
const MAX_CLONE_GAP_BYTES: u64 = 16;

pub(super) fn cover(elf: &Elf<'_>, coverage: &mut Coverage) {
    cover_entry_point(elf, coverage);
    cover_clone(elf, coverage);
}

fn cover_entry_point(elf: &Elf<'_>, coverage: &mut Coverage) {
    // A library's entry point is 0 or the start of `.text`; only programs clear `rbp` or pass on
    // `rsp` first.
    const FIRST_INSTRUCTIONS: [&[u8]; 3] =
        [&[0x31, 0xed], &[0x48, 0x31, 0xed], &[0x48, 0x89, 0xe7]];
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

    let entry = elf.object.entry();
    let code = elf.bytes_at(entry);
    let code = code.strip_prefix(ENDBR64).unwrap_or(code);
    if FIRST_INSTRUCTIONS
        .iter()
        .any(|first| code.starts_with(first))
        && let Some(gap) = coverage.gap_around(entry)
    {
        let end = gap.end.min(entry.saturating_add(MAX_ENTRY_BYTES));
        coverage.add_uniform(entry..end, Rule::of_kind(RuleKind::Root));
    }
}

/// glibc ends the unwind information of `clone` before the system call, because no one rule fits
/// both the parent and the child.
fn cover_clone(elf: &Elf<'_>, coverage: &mut Coverage) {
    let gaps: Vec<_> = coverage
        .functions()
        .filter(|(addresses, _)| elf.bytes_at(addresses.end).starts_with(SYSCALL))
        .filter_map(|(addresses, _)| coverage.gap_around(addresses.end))
        .filter(|gap| gap.end - gap.start <= MAX_CLONE_GAP_BYTES)
        .collect();
    for gap in gaps {
        coverage.add_uniform(gap, Rule::of_kind(RuleKind::Clone));
    }
}
