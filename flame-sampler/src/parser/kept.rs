//! What the helper remembers of files, so that no request repeats the work of another.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use flame_unwind::Elf;
use flame_unwind::names::{FileNamer, Location, Source};
use flame_unwind::table::OnDemand;
use indexmap::IndexMap;
use rustix::fs::{MemfdFlags, memfd_create};

use super::confine::MAX_COPY_BYTES;
use crate::track::FileKey;

const MAX_ANALYSIS_BYTES: usize = 8 << 20;
const MAX_NAMERS: usize = 16;
/// A namer holds memory and keeps its file's mount busy. It stays for so many times the time that
/// it has taken, so making it again never costs more than that part of a core.
const NAMER_LIFETIME: u32 = 1000;

/// Both are in order of last use.
#[derive(Default)]
pub(super) struct Kept {
    analyses: IndexMap<FileKey, OnDemand>,
    analysis_bytes: usize,
    /// By file, number of descriptors, and whether DWARF is read.
    namers: IndexMap<(FileKey, usize, bool), Namer>,
}

impl Kept {
    pub fn take_analysis(&mut self, file: FileKey) -> OnDemand {
        let kept = self.analyses.shift_remove(&file);
        self.analysis_bytes -= kept.as_ref().map_or(0, OnDemand::size_in_bytes);
        kept.unwrap_or_default()
    }

    pub fn keep_analysis(&mut self, file: FileKey, analysis: OnDemand) {
        self.take_analysis(file);
        if self.analysis_bytes > MAX_ANALYSIS_BYTES {
            let older = self.analyses.drain(..self.analyses.len().div_ceil(2));
            self.analysis_bytes -= older.map(|(_, it)| it.size_in_bytes()).sum::<usize>();
        }
        self.analysis_bytes += analysis.size_in_bytes();
        self.analyses.insert(file, analysis);
    }

    /// Names `file_offsets` with an index. The last of `files` has the fullest symbols, and the DWARF
    /// if any does.
    pub fn locate(
        &mut self,
        (key, elf, files): (FileKey, &Elf<'_>, &[File]),
        use_dwarf: bool,
        analysis: &mut OnDemand,
        file_offsets: &[u64],
    ) -> io::Result<Vec<Location>> {
        let (key, started) = ((key, files.len(), use_dwarf), Instant::now());
        let mut namer = match self.namers.shift_remove(&key) {
            Some(namer) => namer,
            None => Namer::new(files, use_dwarf)?,
        };
        let locations = namer.namer.locate(elf, analysis, file_offsets);
        namer.spent += started.elapsed();
        namer.expires = Instant::now() + namer.spent * NAMER_LIFETIME;
        self.namers.insert(key, namer);
        (self.namers).drain(..self.namers.len().saturating_sub(MAX_NAMERS));
        Ok(locations)
    }

    /// Returns when to call it again.
    pub fn drop_expired(&mut self) -> Option<Instant> {
        let now = Instant::now();
        self.namers.retain(|_, namer| namer.expires > now);
        self.namers.values().map(|namer| namer.expires).min()
    }
}

struct Namer {
    namer: FileNamer,
    spent: Duration,
    expires: Instant,
    /// What the namer's paths lead to.
    _files: Vec<File>,
}

impl Namer {
    fn new(files: &[File], use_dwarf: bool) -> io::Result<Self> {
        let files = (files.iter().rev().map(reopenable)).collect::<io::Result<Vec<_>>>()?;
        let sources = files.iter().enumerate().map(|(index, file)| Source {
            path: path_of(file),
            use_dwarf: use_dwarf && index == 0,
        });
        Ok(Self {
            namer: FileNamer::new(sources.collect()),
            spent: Duration::ZERO,
            expires: Instant::now(),
            _files: files,
        })
    }
}

/// blazesym takes only paths, and the helper cannot open a private file through its own descriptor.
fn reopenable(mut file: &File) -> io::Result<File> {
    if let Ok(reopened) = File::open(path_of(file)) {
        return Ok(reopened);
    }
    if file.metadata()?.len() > MAX_COPY_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut copy = File::from(memfd_create("copy", MemfdFlags::CLOEXEC)?);
    file.rewind()?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy)
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
