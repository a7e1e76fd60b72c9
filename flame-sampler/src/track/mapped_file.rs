//! A file that holds code, and what tells it from every other.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Statx, StatxFlags, makedev, statx};
use serde::{Deserialize, Serialize};

use super::{Claim, FileId, FileTime, Root};

/// Linkers put the headers and the build id there.
const HEAD_BYTES: usize = 1024;

/// What makes two mappings the same file. A build id does not: any user can copy one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileKey {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    changed: FileTime,
    /// A hash of the first bytes. Images with fixed times can take turns on one loop device.
    head: u64,
}

impl FileKey {
    /// From what is cached alone, so it cannot hang.
    pub fn of(file: &File) -> Option<Self> {
        let stat = cached_stat(file)?;
        let device = makedev(stat.stx_dev_major, stat.stx_dev_minor);
        Some(Self::new((device, stat.stx_ino), &stat, 0))
    }

    fn new((device, inode): FileId, stat: &Statx, head: u64) -> Self {
        Self {
            device,
            inode,
            size: stat.stx_size,
            changed: stat.stx_ctime.into(),
            head,
        }
    }
}

pub(crate) struct MappedFile {
    pub key: FileKey,
    /// The file's name without its folder.
    pub module: String,
    /// `None` if it could not be opened.
    pub open: Option<OpenFile>,
}

impl PartialEq for MappedFile {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.module == other.module
    }
}

impl Eq for MappedFile {}

impl Hash for MappedFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

pub(crate) struct OpenFile {
    pub file: File,
    pub owner: u32,
    /// As the process sees it, under `root`.
    pub path: PathBuf,
    pub root: Option<Root>,
    pub(super) is_elf: bool,
    modified: FileTime,
    _descriptors: Claim,
}

impl MappedFile {
    pub fn unopened((device, inode): FileId, path: &Path) -> Self {
        Self {
            key: FileKey {
                device,
                inode,
                ..FileKey::default()
            },
            module: super::file_name(path),
            open: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// A file that no process has mapped yet.
    pub fn at(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(|it| it.is_file())?;
        let id = (metadata.dev(), metadata.ino());
        Self::opened(id, path, File::open(path).ok()?, Claim::regardless())
    }

    pub(super) fn opened(id: FileId, path: &Path, file: File, claim: Claim) -> Option<Self> {
        let stat = cached_stat(&file)?;
        let (mut head, mut hasher) = ([0; HEAD_BYTES], DefaultHasher::new());
        // What cannot be read is no ELF file.
        let _ = file.read_at(&mut head, 0);
        hasher.write(&head);
        Some(Self {
            key: FileKey::new(id, &stat, hasher.finish()),
            open: Some(OpenFile {
                is_elf: head.starts_with(b"\x7fELF"),
                file,
                owner: stat.stx_uid,
                path: path.into(),
                root: None,
                modified: stat.stx_mtime.into(),
                _descriptors: claim,
            }),
            ..Self::unopened(id, path)
        })
    }

    /// The open file, unless it has been written to since it was opened. Deleting it is no change.
    pub fn unchanged(&self) -> Option<&OpenFile> {
        self.open.as_ref().filter(|open| {
            cached_stat(&open.file).is_some_and(|stat| {
                (stat.stx_size, stat.stx_mtime.into()) == (self.key.size, open.modified)
            })
        })
    }

    pub(super) fn has_current_key(&self) -> bool {
        let stat = self.open.as_ref().and_then(|open| cached_stat(&open.file));
        let id = (self.key.device, self.key.inode);
        stat.is_some_and(|stat| FileKey::new(id, &stat, self.key.head) == self.key)
    }

    /// Whether its inode may have held another program at `time`. No user can set a change time.
    pub(super) fn may_have_changed_since(&self, time: u64) -> bool {
        self.elf().is_some() && self.key.changed.may_be_after(time)
    }

    /// Whether the change is dated before `time`, and to a tick of the clock.
    pub(super) fn has_changed_just_before(&self, time: u64) -> bool {
        !self.key.changed.is_rounded() && !self.key.changed.is_after(time)
    }

    /// Unlike the change time, this is not moved by deleting or renaming.
    pub(super) fn was_written_since(&self, time: u64) -> bool {
        self.elf().is_some_and(|open| open.modified.is_after(time))
    }

    /// The others, such as a jitdump, are meant to grow while they are mapped.
    fn elf(&self) -> Option<&OpenFile> {
        self.open.as_ref().filter(|open| open.is_elf)
    }
}

/// Some JITs write their code through one mapping of shared memory and run it through another.
pub(super) fn is_shared_memory(path: &Path) -> bool {
    let path = path.as_os_str().as_encoded_bytes();
    ["/memfd:", "/dev/zero", "/anon_hugepage"]
        .iter()
        .any(|start| path.starts_with(start.as_bytes()))
        && path.ends_with(b" (deleted)")
}

/// Never asks a network or FUSE server, so it cannot hang.
fn cached_stat(file: &File) -> Option<Statx> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    statx(file, "", flags, StatxFlags::BASIC_STATS).ok()
}
