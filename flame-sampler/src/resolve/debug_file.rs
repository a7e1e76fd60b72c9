//! Finding the separate debug file of a stripped binary.

use std::fs::File;
use std::path::PathBuf;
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
            (parser.identity(file, Some(candidate)))
                .is_some_and(|found| identity.is_described_by(&found))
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
        let paths = identity.debug_file_paths(&file.open.as_ref()?.path);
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

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
