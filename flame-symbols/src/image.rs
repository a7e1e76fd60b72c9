//! A file that is mapped to be parsed.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Arc;

use flame_unwind::{Elf, Error};
use memmap2::{Mmap, MmapOptions, UncheckedAdvice};

/// An ELF file in memory. If the file shrinks, reading this kills the process, so another user's
/// files are for a process that can be restarted.
#[derive(Clone, Debug)]
pub struct Image(Arc<Mapped>);

#[derive(Debug)]
struct Mapped {
    file: File,
    bytes: Mmap,
    is_mended: bool,
}

impl Image {
    /// Maps `file`, without its section headers if those are damaged.
    pub fn map(file: File) -> io::Result<Self> {
        // SAFETY: the bytes are only parsed, with bounds checks.
        let mut bytes = unsafe { Mmap::map(&file) }?;
        let is_mended = Elf::parse(&bytes).is_err();
        if is_mended {
            // SAFETY: as above, and writes to this mapping never reach the file.
            let mut copy = unsafe { MmapOptions::new().map_copy(&file) }?;
            Elf::hide_sections(&mut copy);
            Elf::parse(&copy).map_err(io::Error::other)?;
            bytes = copy.make_read_only()?;
        }
        Ok(Self(Arc::new(Mapped {
            file,
            bytes,
            is_mended,
        })))
    }

    /// This fails only if the file has been written to.
    pub fn elf(&self) -> Result<Elf<'_>, Error> {
        Elf::parse(self.as_ref())
    }

    /// What was mapped.
    pub fn file(&self) -> &File {
        &self.0.file
    }

    /// Gives back the pages read so far. If that fails, they go with the mapping.
    pub fn release_pages(&self) {
        if !self.0.is_mended {
            // SAFETY: the next read finds the file's bytes again.
            let _ = unsafe { self.0.bytes.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    pub(crate) fn descriptor_path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file().as_raw_fd()).into()
    }
}

impl AsRef<[u8]> for Image {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes
    }
}
