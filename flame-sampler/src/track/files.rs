//! The files that processes have mapped, opened at once so that names outlive the process, its
//! container and the file's own deletion.

use std::fs::File;
use std::hash::{BuildHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use rustix::fs::{AtFlags, Statx, StatxFlags, statx};

use super::{Backing, Claim, Deadline, MapEntry, Root, open, vdso};
use crate::Shortfall;
use crate::kernel::monotonic_nanoseconds;

/// A build runs the same compiler again and again, but an open file keeps its mount busy.
const KEEP_UNUSED: Duration = Duration::from_secs(2);
/// Keeps one user from taking every descriptor.
const MAX_FILES_PER_USER: usize = 4096;

/// What makes two mappings the same file. A build id does not: any user can copy one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FileKey {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    changed: (i64, u32),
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
    modified: (i64, u32),
    /// Shared memory that holds no ELF file.
    is_generated: bool,
    _descriptors: Claim,
}

impl MappedFile {
    pub fn unopened((device, inode): (u64, u64), path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self {
            key: FileKey {
                device,
                inode,
                ..FileKey::default()
            },
            module: name.strip_suffix(" (deleted)").unwrap_or(&name).to_owned(),
            open: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// A file that no process has mapped yet.
    pub fn at(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let metadata = path.metadata().ok().filter(|it| it.is_file())?;
        let id = (metadata.dev(), metadata.ino());
        Self::opened(
            id,
            path,
            (File::open(path).ok()?, None),
            Claim::regardless(),
        )
    }

    fn opened(
        id: (u64, u64),
        path: &Path,
        (file, root): (File, Option<Root>),
        claim: Claim,
    ) -> Option<Self> {
        let stat = cached_stat(&file)?;
        Some(Self {
            key: key_of(id, &stat),
            open: Some(OpenFile {
                is_generated: is_shared_memory(path) && !is_elf(&file),
                file,
                owner: stat.stx_uid,
                path: path.into(),
                root,
                modified: (stat.stx_mtime.tv_sec, stat.stx_mtime.tv_nsec),
                _descriptors: claim,
            }),
            ..Self::unopened(id, path)
        })
    }

    /// The open file, unless it has been written to since it was mapped. Deleting it is no change.
    pub fn unchanged(&self) -> Option<&OpenFile> {
        self.open.as_ref().filter(|open| {
            cached_stat(&open.file).is_some_and(|stat| {
                (
                    stat.stx_size,
                    (stat.stx_mtime.tv_sec, stat.stx_mtime.tv_nsec),
                ) == (self.key.size, open.modified)
            })
        })
    }

    fn has_current_key(&self) -> bool {
        let stat = self.open.as_ref().and_then(|open| cached_stat(&open.file));
        stat.is_some_and(|stat| key_of((self.key.device, self.key.inode), &stat) == self.key)
    }
}

/// Some JITs write their code through one mapping of shared memory and run it through another.
fn is_shared_memory(path: &Path) -> bool {
    let path = path.to_string_lossy();
    ["/memfd:", "/dev/zero", "/anon_hugepage"]
        .iter()
        .any(|start| path.starts_with(start))
        && path.ends_with(" (deleted)")
}

fn is_elf(file: &File) -> bool {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok() && magic == *b"\x7fELF"
}

fn key_of((device, inode): (u64, u64), stat: &Statx) -> FileKey {
    FileKey {
        device,
        inode,
        size: stat.stx_size,
        changed: (stat.stx_ctime.tv_sec, stat.stx_ctime.tv_nsec),
    }
}

/// Never asks a network or FUSE server, so it cannot hang.
fn cached_stat(file: &File) -> Option<Statx> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    statx(file, "", flags, StatxFlags::BASIC_STATS).ok()
}

/// A device and inode, which cannot be reused while the file is open, and a hash of one of the file's
/// names, which spares each look-up a copy of it.
type IdAndName = ((u64, u64), u64);

#[derive(Default)]
pub(super) struct Files {
    /// Each with when it was last found unchanged, in monotonic nanoseconds.
    open: HashMap<IdAndName, (Arc<MappedFile>, u64)>,
    vdso: Option<Arc<MappedFile>>,
    deadline: Deadline,
    /// How many files were given up on for now, because of a budget or a slow file system.
    pub postponed: u64,
}

impl Files {
    /// What `entry`, a mapping of `thread`, holds; `None` for the kernel's own pages.
    ///
    /// `mapped_at` is in monotonic nanoseconds, if that is known.
    pub fn backing_of(
        &mut self,
        entry: &MapEntry,
        mapped_at: Option<u64>,
        thread: u32,
        ancestors: impl Iterator<Item = u32>,
    ) -> Option<Backing> {
        let is_32_bit = entry.addresses.start >> 32 == 0;
        match entry.path.to_str() {
            Some("[vsyscall]") => None,
            Some(vdso::PATH) if is_32_bit => Some(Backing::File(Arc::new(MappedFile::unopened(
                (0, 1),
                "vdso32".as_ref(),
            )))),
            Some(vdso::PATH) => self.vdso().map(Backing::File),
            _ if entry.inode == 0 => Some(Backing::Anonymous),
            _ => {
                let file = self.file(entry, mapped_at, thread, ancestors);
                let is_generated = (file.open.as_ref())
                    .map_or_else(|| is_shared_memory(&entry.path), |open| open.is_generated);
                Some(if is_generated {
                    Backing::Anonymous
                } else {
                    Backing::File(file)
                })
            }
        }
    }

    pub fn close_unused(&mut self) {
        let oldest = monotonic_nanoseconds().saturating_sub(KEEP_UNUSED.as_nanos() as u64);
        (self.open).retain(|_, (file, checked)| Arc::strong_count(file) > 1 || *checked > oldest);
    }

    fn vdso(&mut self) -> Option<Arc<MappedFile>> {
        if self.vdso.is_none() {
            let copy = (vdso::copy()?, None);
            let file = MappedFile::opened((0, 0), "vdso".as_ref(), copy, Claim::regardless())?;
            self.vdso = Some(Arc::new(file));
        }
        self.vdso.clone()
    }

    fn file(
        &mut self,
        entry: &MapEntry,
        mapped_at: Option<u64>,
        thread: u32,
        ancestors: impl Iterator<Item = u32>,
    ) -> Arc<MappedFile> {
        let id = (entry.device, entry.inode);
        let mut parts = entry.path.as_os_str().as_bytes().rsplit(|it| *it == b'/');
        let id_and_name = (id, self.open.hasher().hash_one(parts.next()));
        if let Some((file, checked)) = self.open.get_mut(&id_and_name)
            && mapped_at.is_some_and(|at| at < *checked)
        {
            return Arc::clone(file);
        }
        let now = monotonic_nanoseconds();
        if let Some((file, checked)) = self.open.get_mut(&id_and_name)
            && file.has_current_key()
        {
            *checked = now;
            return Arc::clone(file);
        }
        let (wanted, ancestors) = (entry.clone(), Vec::from_iter(ancestors));
        let opened = Claim::within_budget().and_then(|claim| {
            self.deadline.run(entry.device, move || {
                let file = open::mapped_file(&wanted, thread, &ancestors)?;
                MappedFile::opened(id, &wanted.path, file, claim)
            })
        });
        let opened = opened.filter(|file| file.as_ref().is_none_or(|it| self.owner_may_add(it)));
        self.postponed += u64::from(opened.is_none());
        match opened.flatten() {
            Some(file) => {
                let file = Arc::new(file);
                self.open.insert(id_and_name, (Arc::clone(&file), now));
                file
            }
            None => Arc::new(MappedFile::unopened(id, &entry.path)),
        }
    }

    fn owner_may_add(&self, new: &MappedFile) -> bool {
        let owner = |file: &MappedFile| file.open.as_ref().map(|open| open.owner);
        let of_same_owner = self
            .open
            .values()
            .filter(|(file, _)| owner(file) == owner(new));
        let is_spent = self.open.len() >= MAX_FILES_PER_USER
            && owner(new) != Some(0)
            && of_same_owner.count() >= MAX_FILES_PER_USER;
        if is_spent {
            Shortfall::OpenFiles.count_spent("a user's budget of open files");
        }
        !is_spent
    }
}
