//! What the tests share.

use std::io::Write;

use flame_symbols::{Image, Location, Symbolizer};
use flame_unwind::table::OnDemand;
use flame_unwind::walk::FileOffset;

/// `None` if `bytes` are no ELF file.
pub fn locate(
    bytes: &[u8],
    offsets: &[FileOffset],
    analysis: &mut OnDemand,
) -> Option<Vec<Location>> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let mut symbolizer = Symbolizer::new(Image::map(file).ok()?, None, true);
    Some(symbolizer.locate(offsets, analysis, &mut |_| None))
}
