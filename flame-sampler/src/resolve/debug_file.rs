//! Finding the separate debug file of a stripped binary.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flame_unwind::Identity;
use foldhash::HashMap;
use rustix::fs::{Stat, fstat};

use super::debuginfod::Debuginfod;
use super::hex;
use crate::parser::{Parser, Retry};
use crate::track::{Deadline, FileKey, MappedFile, Root};

const DEBUG_FOLDER: &str = "/usr/lib/debug";
const MAX_CHECKED_FILES: usize = 4096;

pub(super) struct DebugFiles {
    deadline: Deadline,
    debuginfod: Option<Debuginfod>,
    /// By binary and candidate.
    checked: HashMap<(FileKey, FileKey), bool>,
}

impl Default for DebugFiles {
    fn default() -> Self {
        Self {
            deadline: Deadline::default(),
            debuginfod: Debuginfod::from_environment(),
            checked: HashMap::default(),
        }
    }
}

impl DebugFiles {
    /// Never waits for the network: a file that must be fetched shows in a later
    /// [`DebugFiles::take_arrivals`].
    pub fn find(
        &mut self,
        file: &Arc<MappedFile>,
        parser: &mut Parser,
    ) -> Result<Option<File>, Retry> {
        let identity = parser.identity(file)?;
        if identity.has_dwarf {
            return Ok(None);
        }
        for candidate in self.installed(file, &identity).into_iter().flatten() {
            if self.belongs(&candidate, file, parser)? {
                return Ok(Some(candidate));
            }
        }
        let servers = self.debuginfod.as_mut().zip(identity.build_id);
        match servers.and_then(|(servers, id)| servers.get(&hex(&id), file.key)) {
            Some(cached) if self.belongs(&cached, file, parser)? => Ok(Some(cached)),
            _ => Ok(None),
        }
    }

    /// Finding that out can take a checksum of all of `candidate`.
    fn belongs(
        &mut self,
        candidate: &File,
        file: &MappedFile,
        parser: &mut Parser,
    ) -> Result<bool, Retry> {
        let Some(pair) = FileKey::of(candidate).map(|key| (file.key, key)) else {
            return Ok(false);
        };
        if let Some(known) = self.checked.get(&pair) {
            return Ok(*known);
        }
        if self.checked.len() >= MAX_CHECKED_FILES {
            self.checked.clear();
        }
        let belongs = parser.is_described(file, candidate)?;
        self.checked.insert(pair, belongs);
        Ok(belongs)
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
            let id_of = |stat: &Stat| (stat.st_dev, stat.st_ino);
            let own_id =
                (binary.open.as_ref()).and_then(|open| Some(id_of(&fstat(&open.file).ok()?)));
            let is_trusted = |stat: &Stat| {
                Some(id_of(stat)) != own_id && (stat.st_uid == 0 || Some(stat.st_uid) == owner)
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
