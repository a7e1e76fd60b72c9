//! The store's folder: its lock, its version and the shards in it.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{OpenError, Shard, disk::Disk, manifest::Manifest, value};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT_VERSION: u32 = 2;

const FORMAT: &str = "format";
const FORMAT_DRAFT: &str = "format.new";
const DRAFT: &str = "new";
pub const DAMAGED: &str = "damaged";

/// The kinds of shard, each in a folder of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    Windows,
    Rollups,
    Days,
    Imports,
}

impl Shelf {
    fn name(self) -> &'static str {
        match self {
            Self::Windows => "windows",
            Self::Rollups => "rollups",
            Self::Days => "days",
            Self::Imports => "imports",
        }
    }

    /// What stands before the number of a shard that was set aside.
    fn prefix_if_damaged(self) -> String {
        match self {
            Self::Windows => String::new(),
            _ => format!("{}-", self.name()),
        }
    }
}

/// Unlocks before it closes, as a child between fork and exec keeps the descriptor open.
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

#[derive(Clone)]
pub struct Folder(PathBuf, Disk);

impl Folder {
    /// Makes or checks the store. It is this process's until the lock is dropped.
    /// One inside another shares the `outer` one's ballast.
    pub fn lock(path: &Path, outer: Option<Disk>) -> Result<(Self, Lock), OpenError> {
        let failed = |error| OpenError::Io(path.into(), error);
        create_private(path).map_err(failed)?;
        let own = path.canonicalize().map_err(failed)?;
        let folder = Self(own.clone(), outer.unwrap_or_else(|| Disk::new(&own)));
        let lock = File::open(path).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::Locked(path.into()),
            TryLockError::Error(error) => failed(error),
        })?;
        let lock = Lock(lock);
        match fs::read(path.join(FORMAT)) {
            Ok(text) => match String::from_utf8_lossy(&text).trim().parse() {
                Ok(1..=FORMAT_VERSION) => {}
                Ok(newer) if newer > FORMAT_VERSION => {
                    return Err(OpenError::Newer(path.into(), newer));
                }
                _ => return Err(OpenError::Foreign(path.into())),
            },
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(error)),
            Err(_) if folder.is_empty().map_err(failed)? => {
                folder.write_version().map_err(failed)?
            }
            Err(_) => return Err(OpenError::Foreign(path.into())),
        }
        let shelves = [Shelf::Windows, Shelf::Rollups, Shelf::Days, Shelf::Imports];
        for name in shelves.map(Shelf::name).into_iter().chain([DAMAGED]) {
            create_private(&path.join(name)).map_err(failed)?;
        }
        lock.0.sync_all().map_err(failed)?;
        Ok((folder, lock))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether the store was last written in this release's format.
    pub fn is_current(&self) -> io::Result<bool> {
        Ok(fs::read_to_string(self.0.join(FORMAT))?.trim() == FORMAT_VERSION.to_string())
    }

    /// Says that it is. The digit is replaced in place, which works on a full disk too.
    pub fn mark_current(&self) -> io::Result<()> {
        let mut file = File::options().write(true).open(self.0.join(FORMAT))?;
        file.write_all(format!("{FORMAT_VERSION}\n").as_bytes())?;
        file.sync_all()
    }

    pub fn disk(&self) -> Disk {
        self.1.clone()
    }

    /// Every shard of a kind, in order of writing.
    pub fn shards(&self, shelf: Shelf) -> Result<Vec<Arc<Shard>>, OpenError> {
        let failed = |error| OpenError::Io(self.0.clone(), error);
        let mut shards = Vec::new();
        let damaged = self.numbers_in(DAMAGED, &shelf.prefix_if_damaged());
        for number in damaged.map_err(failed)? {
            shards.push(self.shard(shelf, number).already_set_aside());
        }
        for number in self.numbers_in(shelf.name(), "").map_err(failed)? {
            shards.push(self.shard(shelf, number).load());
        }
        shards.sort_by_key(Shard::number);
        Ok(shards.into_iter().map(Arc::new).collect())
    }

    /// Makes a shard with these plain files. One thread at a time may do so for each shelf.
    pub fn create_shard(
        &self,
        shelf: Shelf,
        number: u64,
        manifest: Manifest,
        files: Vec<(&str, Vec<Vec<u8>>)>,
    ) -> io::Result<Arc<Shard>> {
        // Made under another name, so that a shard exists whole or not at all.
        let parent = self.0.join(shelf.name());
        let draft = parent.join(DRAFT);
        fs::remove_dir_all(&draft).ok();
        create_private(&draft)?;
        for (name, values) in files {
            value::write_file(&draft.join(name), values)?;
        }
        manifest.write(&draft)?;
        sync(&draft)?;
        fs::rename(draft, parent.join(number.to_string()))?;
        sync(&parent)?;
        Ok(Arc::new(self.shard(shelf, number).load()))
    }

    fn shard(&self, shelf: Shelf, number: u64) -> Shard {
        let path = self.0.join(shelf.name()).join(number.to_string());
        let name_if_damaged = format!("{}{number}", shelf.prefix_if_damaged());
        let path_if_damaged = self.0.join(DAMAGED).join(name_if_damaged);
        Shard::new(number, path, path_if_damaged, self.disk())
    }

    fn numbers_in(&self, parent: &str, prefix: &str) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(self.0.join(parent))? {
            let name = entry?.file_name();
            let digits = name.to_str().and_then(|name| name.strip_prefix(prefix));
            numbers.extend(digits.and_then(|digits| digits.parse::<u64>().ok()));
        }
        Ok(numbers)
    }

    fn is_empty(&self) -> io::Result<bool> {
        for entry in fs::read_dir(&self.0)? {
            let name = entry?.file_name();
            if name != "lost+found" && name != FORMAT_DRAFT {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn write_version(&self) -> io::Result<()> {
        let draft = self.0.join(FORMAT_DRAFT);
        let mut file = File::create(&draft)?;
        writeln!(file, "{FORMAT_VERSION}")?;
        file.sync_all()?;
        fs::rename(draft, self.0.join(FORMAT))
    }
}

fn create_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Waits until a file, or the names in a folder, are on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
