//! The sections of DWARF, compressed or not, in a form that keeps their file mapped.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use gimli::{CloneStableDeref, EndianReader, LittleEndian, StableDeref};
use object::{Object, ObjectSection};

use crate::image::Image;

pub(super) type Reader = EndianReader<LittleEndian, Bytes>;

#[derive(Clone)]
pub(super) struct Bytes(Arc<dyn AsRef<[u8]> + Send + Sync>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

// SAFETY: the bytes are those of a mapping or a vector behind the `Arc`, which nothing changes.
unsafe impl StableDeref for Bytes {}
// SAFETY: a clone shares them.
unsafe impl CloneStableDeref for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes", self.len())
    }
}

pub(super) fn empty() -> Reader {
    Reader::new(Bytes(Arc::new([])), LittleEndian)
}

/// A section that is missing or damaged is empty.
pub(super) fn section(image: &Image, name: Option<&str>) -> gimli::Result<Reader> {
    let read = || {
        let (elf, name) = (image.elf().ok()?, name?);
        let gnu_name = name.replacen(".debug_", ".zdebug_", 1);
        let section =
            (elf.object.section_by_name(name)).or(elf.object.section_by_name(&gnu_name))?;
        Some(match section.uncompressed_data().ok()? {
            Cow::Owned(bytes) => Reader::new(Bytes(Arc::new(bytes)), LittleEndian),
            Cow::Borrowed(bytes) => {
                let start = usize::try_from(section.file_range()?.0).ok()?;
                Reader::new(Bytes(Arc::new(image.clone())), LittleEndian)
                    .range(start..start + bytes.len())
            }
        })
    };
    Ok(read().unwrap_or_else(empty))
}
