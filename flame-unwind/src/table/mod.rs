//! Turning what a binary says about its frames into the table that [`find_rule`] searches.
//!
//! [`find_rule`]: crate::walk::find_rule

pub(crate) mod dwarf;
pub(crate) mod eh_frame;
pub(crate) mod encode;
mod go;
mod on_demand;
mod sources;

pub use on_demand::OnDemand;

use std::ops::Range;

use crate::{Elf, Error};

/// All from the function before `address` to the one after, if `.eh_frame` does not describe it.
pub fn undescribed_around(elf: &Elf<'_>, address: u64) -> Option<Range<u64>> {
    match eh_frame::EhFrame::find(elf)?.around(elf, address)? {
        eh_frame::Around::Gap(addresses) => Some(addresses),
        eh_frame::Around::Entry(_) => None,
    }
}

/// The stretches of code of at least so many bytes in which `.eh_frame` has no function start.
pub fn long_stretches(elf: &Elf<'_>, least_bytes: u64) -> Vec<Range<u64>> {
    let (mut stretches, mut start) = (Vec::new(), 0);
    for end in eh_frame::starts(elf)
        .into_iter()
        .flatten()
        .chain([u64::MAX])
    {
        if end.saturating_sub(start) >= least_bytes {
            let code = elf.code_placement().map(|it| it.0);
            stretches.extend(code.map(|it| it.start.max(start)..it.end.min(end)));
        }
        start = end;
    }
    stretches.retain(|it| it.end.saturating_sub(it.start) >= least_bytes);
    stretches
}

/// The unwind table of `elf`. Code that no source describes gets the frame-pointer rule.
pub fn build(elf: &Elf<'_>) -> Result<Vec<u32>, Error> {
    Ok(build_in_steps(elf, || ())?.0)
}

/// As [`build`]. Each step reads other parts of the file, so `after_step` may unmap what is read.
///
/// With the table come the functions that it found, so that naming need not follow the code again.
pub fn build_in_steps(elf: &Elf<'_>, after_step: impl Fn()) -> Result<(Vec<u32>, OnDemand), Error> {
    if !elf.is_walkable() {
        return Err(Error::Architecture);
    }
    let (coverage, pieces) = sources::cover(elf, &after_step);
    after_step();
    let table = encode::encode(elf, &coverage)?;
    Ok((table, OnDemand::with_pieces(elf, pieces)))
}
