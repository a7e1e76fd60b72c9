//! What each process has mapped, kept up to date from the kernel's events.

mod address_space;
pub(crate) mod cgroups;
mod deadline;
mod descriptors;
mod files;
mod open;
mod processes;
pub(crate) mod procfs;
mod vdso;

use std::ops::Range;
use std::path::PathBuf;

pub(crate) use address_space::{AddressSpace, Backing, Mapping};
pub(crate) use deadline::Deadline;
pub(crate) use descriptors::{Claim, raise_descriptor_limit};
pub(crate) use files::{FileKey, MappedFile, OpenFile};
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
    Exec,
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
    pub path: PathBuf,
}
