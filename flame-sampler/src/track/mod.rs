//! What each process has mapped, kept up to date from the kernel's events.

mod address_space;
pub(crate) mod cgroup_path;
pub(crate) mod cgroups;
mod content;
mod deadline;
mod descriptors;
mod disks;
mod file_id;
mod file_time;
mod files;
mod mapped_file;
mod open;
mod processes;
pub(crate) mod procfs;
mod search;
mod vdso;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub(crate) use address_space::{AddressSpace, Backing, Mapping};
pub(crate) use deadline::Deadline;
pub(crate) use descriptors::{Claim, raise_descriptor_limit};
pub(crate) use file_time::FileTime;
pub(crate) use mapped_file::{FileKey, MappedFile, OpenFile};
pub(crate) use open::Root;
pub(crate) use processes::Processes;

pub(crate) struct Event {
    /// Monotonic nanoseconds.
    pub time: u64,
    pub pid: u32,
    pub change: Change,
}

pub(crate) enum Change {
    Fork {
        parent: u32,
    },
    Exec {
        /// The start of the name of the file that was executed, ending at the first zero byte.
        name: [u8; 16],
    },
    Map {
        thread: u32,
        entry: MapEntry,
    },
    /// Other threads may go on.
    MainThreadExit,
    /// The kernel dropped this many events, of any processes.
    Lost(u64),
}

/// An executable mapping as the kernel describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MapEntry {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub device: u64,
    /// 0 where there is no file.
    pub inode: u64,
    /// Tells apart the files that get an inode in turn. 0 if it is not known.
    pub generation: u64,
    pub path: PathBuf,
}

impl MapEntry {
    fn id(&self) -> FileId {
        (self.device, self.inode)
    }
}

/// Without its folder, and without the mark that the kernel gives a file that is gone.
pub(crate) fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(" (deleted)").unwrap_or(&name).to_owned()
}

/// A device and an inode number.
type FileId = (u64, u64);
