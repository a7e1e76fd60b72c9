//! Finding the separate debug file of a stripped binary.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flame_unwind::Identity;
use rustix::fs::Stat;

use super::debuginfod::Debuginfod;
use crate::parser::Parser;
use crate::track::{Deadline, FileKey, MappedFile, Root};

const DEBUG_FOLDER: &str = "/usr/lib/debug";

pub(super) struct DebugFiles {
    deadline: Deadline,
    debuginfod: Option<Debuginfod>,
}

impl Default for DebugFiles {
    fn default() -> Self {
        Self {
            deadline: Deadline::default(),
            debuginfod: Debuginfod::from_environment(),
        }
    }
}

impl DebugFiles {
    /// Never waits for the network: a file that must be fetched shows in a later
    /// [`DebugFiles::take_arrivals`].
    pub fn find(&mut self, file: &Arc<MappedFile>, parser: &mut Parser) -> Option<File> {
        let identity = parser
            .identity(file, None)
            .filter(|identity| !identity.has_dwarf)?;
        let mut belongs = |candidate: &File| {
            (parser.identity(file, Some(candidate))).is_some_and(|found| belong(&identity, &found))
        };
        let mut installed = self.installed(file, &identity).into_iter().flatten();
        installed.find(&mut belongs).or_else(|| {
            let build_id = hex(identity.build_id.as_deref()?);
            let cached = self.debuginfod.as_mut()?.get(&build_id, file.key);
            cached.filter(belongs)
        })
    }

    /// Whether [`DebugFiles::find`] may start a download.
    pub fn has_servers(&self) -> bool {
        self.debuginfod.is_some()
    }

    /// The binaries for which a download has ended, waiting for the others at most `patience`.
    pub fn take_arrivals(&mut self, patience: Duration) -> Vec<FileKey> {
        (self.debuginfod.as_mut()).map_or_else(Vec::new, |it| it.take_arrivals(patience))
    }

    /// Looks where gdb does, under the root of the process and then under ours.
    fn installed(&mut self, file: &Arc<MappedFile>, identity: &Identity) -> Option<Vec<File>> {
        let paths = candidate_paths(identity, &file.open.as_ref()?.path);
        let binary = Arc::clone(file);
        self.deadline.run(file.key.device, move || {
            let own_root = Root::own();
            let process_root = binary.open.as_ref().and_then(|open| open.root.as_ref());
            // Every process that maps the binary gets these names, so no other user may choose them.
            let owner = binary.open.as_ref().map(|open| open.owner);
            let is_trusted = |stat: &Stat| {
                stat.st_ino != binary.key.inode && (stat.st_uid == 0 || Some(stat.st_uid) == owner)
            };
            let open = |path: &PathBuf| {
                let is_shared = path.starts_with(DEBUG_FOLDER);
                let mut roots = process_root
                    .into_iter()
                    .chain(own_root.iter().filter(|_| is_shared));
                roots.find_map(|root| root.open(path, is_trusted))
            };
            paths.iter().filter_map(open).collect::<Vec<_>>()
        })
    }
}

/// A build id can be forged, so the code must also have the same place and size.
fn belong(binary: &Identity, debug_file: &Identity) -> bool {
    binary.build_id == debug_file.build_id
        && binary.text.is_some()
        && binary.text == debug_file.text
}

fn candidate_paths(identity: &Identity, binary: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some([first, rest @ ..]) = identity.build_id.as_deref() {
        let rest = hex(rest);
        paths.push(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into());
    }
    let link = identity
        .debug_link
        .as_deref()
        .map(|link| Path::new(OsStr::from_bytes(link)));
    if let (Some(name), Some(folder)) = (link.and_then(Path::file_name), binary.parent()) {
        let mirrored = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        paths.extend([folder.into(), folder.join(".debug"), mirrored].map(|it| it.join(name)));
    }
    paths
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
