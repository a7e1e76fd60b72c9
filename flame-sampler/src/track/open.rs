//! Opening paths that users choose, without following them out of their own root or into a device.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags, ResolveFlags, Stat, fstat, openat2};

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

    pub(super) fn resolve(&self, path: &Path, flags: OFlags) -> Option<OwnedFd> {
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

/// A descriptor that names a file without opening it, so that a FIFO or a device feels nothing.
pub(super) fn handle(path: &Path) -> Option<OwnedFd> {
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()
}

pub(super) fn reopen(handle: &OwnedFd, accept: impl Fn(&Stat) -> bool) -> Option<File> {
    let stat = fstat(handle).ok()?;
    if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile || !accept(&stat) {
        return None;
    }
    // Without NONBLOCK, the owner's lease on the file would hold the call for 45 s.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let path = format!("/proc/self/fd/{}", handle.as_raw_fd());
    Some(rustix::fs::open(path, flags, Mode::empty()).ok()?.into())
}
