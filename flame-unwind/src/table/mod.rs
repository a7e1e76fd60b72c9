//! Turning what a binary says about its frames into the table that [`find_rule`] searches.
//!
//! [`find_rule`]: crate::walk::find_rule

pub(crate) mod eh_frame;
pub(crate) mod encode;
mod on_demand;
mod sources;

pub use on_demand::OnDemand;

use crate::{Elf, Error};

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
