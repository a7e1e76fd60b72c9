//! The sources of rules, in order. The first to describe an address wins.

use super::eh_frame;
use crate::Elf;
use crate::arch::{fibers, flow, go, plt, stubs};
use crate::coverage::{self, Coverage, Piece};

pub(super) fn cover(elf: &Elf<'_>, after_step: impl Fn()) -> (Coverage, Vec<Piece>) {
    let mut coverage = Coverage::default();
    eh_frame::cover(elf, &mut coverage);
    after_step();
    let with_fibers = match coverage::is_read_in_full(elf) {
        true => elf.code_ranges(),
        false => coverage.gaps(elf),
    };
    let pieces = cover_gaps(elf, &mut coverage);
    (with_fibers.iter()).for_each(|code| fibers::cover(elf, code, &mut coverage));
    (coverage, pieces)
}

pub(super) fn cover_gaps(elf: &Elf<'_>, coverage: &mut Coverage) -> Vec<Piece> {
    plt::cover(elf, coverage);
    stubs::cover(elf, coverage);
    go::cover(elf, coverage);
    flow::cover(elf, coverage)
}
