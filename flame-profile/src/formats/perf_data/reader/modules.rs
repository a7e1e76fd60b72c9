//! The executables and libraries of a recording, and whether we still have them.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flame_symbols::Binary;
use flame_unwind::arch::rule::Rule;
use flame_unwind::walk::FileOffset;
use foldhash::HashMap;

use super::binary::{self, Inode, build_id_of, is_recorded};
use super::header::{BuildId, Header};
use super::kernel::runs_release;

const VDSO: &[u8] = b"[vdso]";

/// How a record of a mapping tells its file from others at the same path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Version {
    Unknown,
    Inode(Inode),
    BuildId(BuildId),
}

/// Why a module gives no names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lack {
    Missing,
    Changed,
}

pub(super) struct Found {
    pub binary: Binary,
    /// False where the recording holds nothing to check the file by.
    pub is_checked: bool,
}

pub(super) struct Module {
    pub path: Vec<u8>,
    version: Version,
    /// Whether another file took this one's place while perf ran.
    is_replaced: bool,
    found: OnceCell<Result<Found, Lack>>,
}

#[derive(Default)]
pub(super) struct Modules {
    pub all: Vec<Module>,
    positions: HashMap<(Vec<u8>, Version), usize>,
    latest: HashMap<Vec<u8>, usize>,
}

impl Modules {
    /// The position of this file.
    pub fn intern(&mut self, path: &[u8], version: Version) -> usize {
        let position = *self
            .positions
            .entry((path.into(), version))
            .or_insert(self.all.len());
        if position == self.all.len() {
            if let Some(earlier) = self.latest.insert(path.into(), position)
                && let (Version::Inode(old), Version::Inode(new)) =
                    (self.all[earlier].version, version)
            {
                self.all[earlier].is_replaced = !old.may_be(&new);
            }
            self.all.push(Module {
                path: path.into(),
                version,
                is_replaced: false,
                found: OnceCell::new(),
            });
        }
        position
    }
}

impl Module {
    pub fn file_name(&self) -> String {
        let name = self
            .path
            .rsplit(|byte| *byte == b'/')
            .next()
            .unwrap_or_default();
        let name = String::from_utf8_lossy(name.strip_suffix(b" (deleted)").unwrap_or(name));
        name.trim_matches(['[', ']']).into()
    }

    pub fn rule_at(&mut self, offset: FileOffset, header: &Header) -> Result<Option<Rule>, Lack> {
        self.find(header)?;
        let found = self.found.get_mut().and_then(|it| it.as_mut().ok());
        Ok(found.and_then(|it| it.binary.rule_at(offset)))
    }

    pub fn find(&self, header: &Header) -> Result<&Found, Lack> {
        let found = self.found.get_or_init(|| self.search(header));
        let found = found.as_ref().map_err(|lack| *lack)?;
        // perf reads build ids when it ends, so it has that of the last file at each path.
        match self.version {
            Version::Inode(inode)
                if self.is_replaced && is_recorded(&found.binary, &inode) != Some(true) =>
            {
                Err(Lack::Changed)
            }
            _ => Ok(found),
        }
    }

    fn search(&self, header: &Header) -> Result<Found, Lack> {
        let (installed, name_in_cache) = match &self.path[..] {
            VDSO => (binary::own_vdso(), "vdso"),
            path => (Binary::open(Path::new(OsStr::from_bytes(path))), "elf"),
        };
        let lack = if installed.is_some() {
            Lack::Changed
        } else {
            Lack::Missing
        };
        let build_id = match self.version {
            Version::BuildId(id) => Some(id),
            _ => header.build_ids.get(&self.path).copied(),
        };
        if let Some(id) = build_id {
            let cached = binary::in_cache(&id, name_in_cache);
            let mut candidates = installed
                .into_iter()
                .chain(cached.iter().filter_map(|it| Binary::open(it)));
            let binary = candidates
                .find(|it| build_id_of(it) == Some(id))
                .ok_or(lack)?;
            return Ok(Found {
                binary,
                is_checked: true,
            });
        }
        let binary = installed.ok_or(lack)?;
        let is_same = match self.version {
            _ if self.path == VDSO => header.kernel_release.as_deref().map(runs_release),
            Version::Inode(inode) => is_recorded(&binary, &inode),
            _ => None,
        };
        match is_same {
            Some(false) => Err(Lack::Changed),
            _ => Ok(Found {
                binary,
                is_checked: is_same.is_some(),
            }),
        }
    }
}
