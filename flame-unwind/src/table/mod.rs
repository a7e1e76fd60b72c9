//! Turning what a binary says about its frames into the table that [`find_rule`] searches.
//!
//! [`find_rule`]: crate::walk::find_rule

mod cfi_rule;
mod coverage;
pub(crate) mod eh_frame;
mod encode;
mod flow;
mod plt;
mod stubs;

use coverage::Coverage;

use crate::{Elf, Error};

/// The unwind table of `elf`. Code that no source describes gets the frame-pointer rule.
pub fn build(elf: &Elf<'_>) -> Result<Vec<u32>, Error> {
    if !elf.is_x86_64() {
        return Err(Error::Architecture);
    }
    // The first source to describe an address wins.
    let mut coverage = Coverage::default();
    eh_frame::cover(elf, &mut coverage);
    plt::cover(elf, &mut coverage);
    stubs::cover(elf, &mut coverage);
    flow::cover(elf, &mut coverage);
    encode::encode(elf, &coverage)
}
