//! What each process has mapped, kept up to date from the kernel's events.

pub(crate) mod cgroup_path;
pub(crate) mod cgroups;
mod content;
mod deadline;
mod descriptors;
mod disks;
mod event;
mod file_id;
mod file_time;
mod files;
mod map_entry;
mod mapped_file;
mod moved_code;
mod open;
mod processes;
pub(crate) mod procfs;
mod search;
mod vdso;

pub(crate) use deadline::Deadline;
pub(crate) use descriptors::{Claim, raise_descriptor_limit};
pub(crate) use event::{Change, Event};
pub(crate) use file_time::FileTime;
use map_entry::FileId;
pub(crate) use map_entry::{MapEntry, file_name};
pub(crate) use mapped_file::{AddressSpace, Backing, FileKey, MappedFile, Mapping, OpenFile};
pub(crate) use open::Root;
pub(crate) use processes::Processes;
