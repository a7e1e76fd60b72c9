//! Where the separate debug file of a stripped binary may be.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use crate::{Elf, Identity};

const DEBUG_FOLDER: &str = "/usr/lib/debug";

impl Identity {
    /// Where gdb looks for the debug file of the binary at `path`.
    pub fn debug_file_paths(&self, path: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if let Some([first, rest @ ..]) = self.build_id.as_deref() {
            let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
            paths.push(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into());
        }
        let link = (self.debug_link.as_deref()).map(|link| Path::new(OsStr::from_bytes(link)));
        if let (Some(name), Some(folder)) = (link.and_then(Path::file_name), path.parent()) {
            let mirrored = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
            paths.extend([folder.into(), folder.join(".debug"), mirrored].map(|it| it.join(name)));
        }
        paths
    }
}

impl Elf<'_> {
    /// A build id can be forged, so the code must also have the same place and size. A small change
    /// keeps both, so without a build id it takes the checksum in the debug link.
    pub fn is_described_by(&self, debug_file: &Elf<'_>) -> bool {
        let (own, other) = (self.identity(), debug_file.identity());
        let has_checksum = || {
            let link = self.object.gnu_debuglink().ok().flatten();
            link.is_some_and(|(_, checksum)| checksum == crc32fast::hash(debug_file.data))
        };
        (own.build_id == other.build_id && own.text.is_some() && own.text == other.text)
            && (own.build_id.is_some() || has_checksum())
    }
}
