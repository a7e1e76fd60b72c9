//! MiniDebugInfo: the compressed symbols that Fedora and Red Hat leave in stripped files.

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{Input, Symbolizer};
use flame_unwind::Piece;
use object::Object;

use super::demangle::demangle;
use super::location::Found;
use crate::image::Image;

pub(super) struct MiniDebugInfo {
    symbolizer: Symbolizer,
    /// Open for as long as the binary's image.
    source: Source<'static>,
}

impl MiniDebugInfo {
    pub fn of(binary: &Image) -> Option<Self> {
        let elf = binary.elf().ok()?;
        elf.object.section_by_name(".gnu_debugdata")?;
        let mut file = Elf::new(binary.descriptor_path());
        file.debug_syms = false;
        Some(Self {
            symbolizer: Symbolizer::builder().enable_auto_reload(false).build(),
            source: Source::Elf(file),
        })
    }

    pub fn find(&self, address: u64) -> Option<Found> {
        let found = (self.symbolizer).symbolize_single(&self.source, Input::VirtOffset(address));
        let symbol = found.ok()?.into_sym().filter(|it| !it.name.is_empty())?;
        let addresses = symbol.addr..symbol.addr.saturating_add(symbol.size? as u64);
        Some(Found::of(
            Piece::whole(addresses),
            Some(demangle(&symbol.name)),
        ))
    }
}
