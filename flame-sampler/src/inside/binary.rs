//! Reading this process's own executable and libraries.
//!
//! They need no helper process: a file that could crash the parser is already running in here.

use std::error::Error;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use flame_unwind::names::{FileNamer, Location, Source};
use flame_unwind::{Elf, table};
use memmap2::Mmap;

use crate::track::MappedFile;

pub(super) fn unwind_table(file: &MappedFile) -> Option<Vec<u32>> {
    read(file, |elf, _| Ok(table::build(elf)?))
}

/// One location for each of `file_offsets`.
pub(super) fn locate(file: &MappedFile, file_offsets: &[u64]) -> Vec<Location> {
    let found = read(file, |elf, (file, path)| {
        let own = format!("/proc/self/fd/{}", file.as_raw_fd()).into();
        let paths = debug_file(elf, path).into_iter().chain([own]);
        let sources = paths.map(|path| Source {
            path,
            use_dwarf: false,
        });
        Ok(FileNamer::new(sources.collect()).locate(
            elf,
            &mut table::OnDemand::default(),
            file_offsets,
        ))
    });
    found.unwrap_or_else(|| Vec::from_iter(file_offsets.iter().copied().map(Location::unknown)))
}

fn debug_file(elf: &Elf<'_>, path: &Path) -> Option<PathBuf> {
    let describes = |candidate: &Path| {
        let data = map(&File::open(candidate).ok()?).ok()?;
        Some(elf.is_described_by(&Elf::parse(&data).ok()?))
    };
    let mut candidates = elf.identity().debug_file_paths(path).into_iter();
    candidates.find(|it| it.is_file() && describes(it) == Some(true))
}

fn read<T>(
    file: &MappedFile,
    extract: impl FnOnce(&Elf<'_>, (&File, &Path)) -> Result<T, Box<dyn Error>>,
) -> Option<T> {
    let open = file.unchanged()?;
    let parse = || extract(&Elf::parse(&map(&open.file)?)?, (&open.file, &open.path));
    (parse().inspect_err(|error| tracing::debug!("{:?}: {error}", open.path))).ok()
}

fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: the bytes are only parsed, with bounds checks. Writing into a file that is in use would
    // break the running code too, so linkers and package managers replace it.
    unsafe { Mmap::map(file) }
}
