//! The places at which fibers start.
//!
//! A fiber's first function is given a return address that no call comes before, so the byte ahead
//! of that address gets the rule of a root.

use std::ops::Range;

use memchr::memmem;

use super::code::ENDBR64;
use super::rule::{Rule, RuleKind};
use crate::Elf;
use crate::coverage::Coverage;

/// glibc's `mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi`.
const GLIBC_EXIT: &[u8] = &[0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff];
/// Boost.Context's `push %rbp; jmp *%rbx`, and then `xor %rdi, %rdi` for its call to `_exit`.
const BOOST_START: &[u8] = &[0x55, 0xff, 0xe3];
const BOOST_EXIT: &[u8] = &[0x48, 0x31, 0xff, 0xe8];

/// The byte before each place in `addresses` to which a fiber's first function returns.
pub(crate) fn roots(elf: &Elf<'_>, addresses: &Range<u64>) -> Vec<u64> {
    let bytes = elf.bytes_in(addresses);
    let mut roots = Vec::new();
    for (start, exit) in [(&[][..], GLIBC_EXIT), (BOOST_START, BOOST_EXIT)] {
        let before = memmem::find_iter(bytes, exit).map(|at| &bytes[..at]);
        let before = before.map(|it| it.strip_suffix(ENDBR64).unwrap_or(it));
        let lengths = before.filter(|it| it.ends_with(start)).map(<[u8]>::len);
        roots.extend(lengths.filter_map(|it| (addresses.start + it as u64).checked_sub(1)));
    }
    roots
}

pub(crate) fn cover(elf: &Elf<'_>, addresses: &Range<u64>, coverage: &mut Coverage) {
    for root in roots(elf, addresses) {
        coverage.overrule(root..root + 1, Rule::of_kind(RuleKind::Root));
    }
}
