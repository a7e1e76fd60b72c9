//! The store's folder: its lock, its version and the shards in it.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use super::{OpenError, Shard, manifest::Manifest};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT_VERSION: u32 = 1;

const FORMAT: &str = "format";
const FORMAT_DRAFT: &str = "format.new";
const WINDOWS: &str = "windows";
const DAMAGED: &str = "damaged";

pub struct Folder(PathBuf);

impl Folder {
    /// Makes or checks the store. It is this process's until the file is closed.
    pub fn lock(path: &Path) -> Result<(Self, File), OpenError> {
        let failed = |error| OpenError::Io(path.into(), error);
        create_private(path).map_err(failed)?;
        let folder = Self(path.canonicalize().map_err(failed)?);
        let lock = File::open(path).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::Locked(path.into()),
            TryLockError::Error(error) => failed(error),
        })?;
        match fs::read(path.join(FORMAT)) {
            Ok(text) => match String::from_utf8_lossy(&text).trim().parse() {
                Ok(FORMAT_VERSION) => {}
                Ok(newer @ FORMAT_VERSION..) => return Err(OpenError::Newer(path.into(), newer)),
                _ => return Err(OpenError::Foreign(path.into())),
            },
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(error)),
            Err(_) if folder.is_empty().map_err(failed)? => {
                folder.write_version().map_err(failed)?
            }
            Err(_) => return Err(OpenError::Foreign(path.into())),
        }
        for name in [WINDOWS, DAMAGED] {
            create_private(&path.join(name)).map_err(failed)?;
        }
        lock.sync_all().map_err(failed)?;
        Ok((folder, lock))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Every shard, in order of writing.
    pub fn shards(&self) -> Result<Vec<Shard>, OpenError> {
        let failed = |error| OpenError::Io(self.0.clone(), error);
        let mut shards = Vec::new();
        for number in self.numbers_in(DAMAGED).map_err(failed)? {
            shards.push(self.shard(number).already_set_aside());
        }
        for number in self.numbers_in(WINDOWS).map_err(failed)? {
            shards.push(self.shard(number).load());
        }
        shards.sort_by_key(Shard::number);
        Ok(shards)
    }

    pub fn create_shard(&self, number: u64) -> io::Result<Shard> {
        // Made under another name, so that a shard never exists without its manifest.
        let windows = self.0.join(WINDOWS);
        let draft = windows.join("new");
        create_private(&draft)?;
        Manifest::default().write(&draft)?;
        sync(&draft)?;
        fs::rename(draft, windows.join(number.to_string()))?;
        sync(&windows)?;
        Ok(self.shard(number))
    }

    fn shard(&self, number: u64) -> Shard {
        let path = |parent| self.0.join(parent).join(number.to_string());
        Shard::new(number, path(WINDOWS), path(DAMAGED))
    }

    fn numbers_in(&self, parent: &str) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(self.0.join(parent))? {
            let name = entry?.file_name();
            numbers.extend(name.to_str().and_then(|name| name.parse::<u64>().ok()));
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
