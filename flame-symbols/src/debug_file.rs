//! Where the separate debug file of a stripped binary may be.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flame_unwind::{Elf, Identity};
use object::Object;

/// Where packages install debug files.
pub const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// A build id as paths and people have it.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Where gdb looks for the debug file of the binary at `path`.
pub fn debug_file_paths(identity: &Identity, path: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(identity.build_id.as_deref().and_then(path_by_build_id));
    let link = (identity.debug_link.as_deref()).map(|link| Path::new(OsStr::from_bytes(link)));
    if let (Some(name), Some(folder)) = (link.and_then(Path::file_name), path.parent()) {
        let mirrored = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        paths.extend([folder.into(), folder.join(".debug"), mirrored].map(|it| it.join(name)));
    }
    paths
}

pub(crate) fn path_by_build_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    Some(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{}.debug", hex(rest)).into())
}

/// A build id can be forged, so the code must also have the same place and size. A small change
/// keeps both, so without a build id it takes the checksum in the debug link.
pub fn describes(debug_file: &Elf<'_>, binary: &Elf<'_>) -> bool {
    let (own, other) = (binary.identity(), debug_file.identity());
    let has_checksum = || {
        let link = binary.object.gnu_debuglink().ok().flatten();
        link.is_some_and(|(_, checksum)| checksum == crc32fast::hash(debug_file.data))
    };
    (own.build_id == other.build_id && own.text.is_some() && own.text == other.text)
        && (own.build_id.is_some() || has_checksum())
}
