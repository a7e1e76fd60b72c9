//! A mapping as the kernel describes it.

use std::ops::Range;
use std::path::{Path, PathBuf};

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
    pub(super) fn id(&self) -> FileId {
        (self.device, self.inode)
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.path
            .as_os_str()
            .as_encoded_bytes()
            .ends_with(b" (deleted)")
    }
}

/// Without its folder, and without the mark that the kernel gives a file that is gone.
pub(crate) fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(" (deleted)").unwrap_or(&name).to_owned()
}

/// A device and an inode number.
pub(super) type FileId = (u64, u64);
