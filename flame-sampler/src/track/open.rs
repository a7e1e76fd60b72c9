//! Opening paths that users choose, without following them out of their own root or into a device.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags, ResolveFlags, Stat, fstat, openat2};

use super::MapEntry;

/// The root folder of a process, in its mount namespace. It outlives the process.
pub(crate) struct Root(OwnedFd);

impl Root {
    pub fn of_process(pid: u32) -> Option<Self> {
        Some(Self(handle(format!("/proc/{pid}/root").as_ref())?))
    }

    pub fn own() -> Option<Self> {
        Some(Self(handle("/".as_ref())?))
    }

    /// Opens the regular file at `path`, if it passes `accept`. Links resolve inside this root.
    pub fn open(&self, path: &Path, accept: impl Fn(&Stat) -> bool) -> Option<File> {
        reopen(&self.resolve(path, OFlags::empty())?, accept)
    }

    /// The same, unless the last part of `path` is a link.
    pub fn open_unless_link(&self, path: &Path, accept: impl Fn(&Stat) -> bool) -> Option<File> {
        reopen(&self.resolve(path, OFlags::NOFOLLOW)?, accept)
    }

    /// The folder at `path`, as a root of its own.
    pub fn folder(&self, path: &Path) -> Option<Self> {
        self.resolve(path, OFlags::DIRECTORY).map(Self)
    }

    fn resolve(&self, path: &Path, flags: OFlags) -> Option<OwnedFd> {
        let flags = flags | OFlags::PATH | OFlags::CLOEXEC;
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        openat2(&self.0, path, flags, Mode::empty(), resolve).ok()
    }
}

impl AsFd for Root {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Opens the file behind a mapping of `thread`, and the root folder that its path is under.
///
/// If the process is gone, one of its `ancestors` probably has the same root.
pub(super) fn mapped_file(
    entry: &MapEntry,
    thread: u32,
    ancestors: &[u32],
) -> Option<(File, Option<Root>)> {
    // btrfs and overlayfs report another device in `stat` than in the maps.
    let is_mapped = |stat: &Stat| stat.st_ino == entry.inode;
    let (start, end) = (entry.addresses.start, entry.addresses.end);
    let direct = handle(format!("/proc/{thread}/map_files/{start:x}-{end:x}").as_ref());
    if let Some(file) = direct.and_then(|direct| reopen(&direct, is_mapped)) {
        return Some((file, Root::of_process(thread)));
    }
    let processes = std::iter::once(&thread).chain(ancestors);
    processes
        .filter_map(|pid| Root::of_process(*pid))
        .chain(std::iter::once_with(Root::own).flatten())
        .find_map(|root| Some((root.open(&entry.path, is_mapped)?, Some(root))))
}

/// A descriptor that names a file without opening it, so that a FIFO or a device feels nothing.
fn handle(path: &Path) -> Option<OwnedFd> {
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()
}

fn reopen(handle: &OwnedFd, accept: impl Fn(&Stat) -> bool) -> Option<File> {
    let stat = fstat(handle).ok()?;
    if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile || !accept(&stat) {
        return None;
    }
    // Without NONBLOCK, the owner's lease on the file would hold the call for 45 s.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let path = format!("/proc/self/fd/{}", handle.as_raw_fd());
    Some(rustix::fs::open(path, flags, Mode::empty()).ok()?.into())
}
