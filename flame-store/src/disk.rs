//! The free space under the store, and the ballast that keeps history readable without any.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

const BALLAST: &str = "ballast";
const BALLAST_BYTES: u64 = 4 << 20;

/// With less, a write could fail half done, and sled would have to be opened anew.
const ROOM_TO_WRITE: u64 = 1 << 20;
/// sled writes a snapshot and a segment when it opens a database.
const ROOM_TO_OPEN: u64 = 512 << 10;

const LARGEST_RESERVE: u64 = 1 << 30;
/// The reserve is this part of a disk too small for the largest.
const RESERVED_PART: u64 = 20;

#[derive(Clone)]
pub struct Disk(PathBuf);

#[derive(Clone, Copy)]
pub struct Space {
    pub free: u64,
    pub total: u64,
}

impl Space {
    /// Whether the store must stop growing, to leave room for other programs.
    pub fn is_short(self) -> bool {
        self.free < LARGEST_RESERVE.min(self.total / RESERVED_PART)
    }
}

impl Disk {
    pub fn new(store: &Path) -> Self {
        Self(store.into())
    }

    /// `None` where the file system does not say, as a ramfs does not.
    pub fn space(&self) -> Option<Space> {
        let disk = rustix::fs::statvfs(&self.0).ok()?;
        (disk.f_blocks > 0).then_some(Space {
            free: disk.f_bavail.saturating_mul(disk.f_frsize),
            total: disk.f_blocks.saturating_mul(disk.f_frsize),
        })
    }

    /// The ballast is restored first, so that new history never takes the space that it gave up.
    pub fn check_room_to_write(&self) -> io::Result<()> {
        let ballast = self.0.join(BALLAST);
        let held = ballast.metadata().map_or(0, |file| file.len());
        let lacking = BALLAST_BYTES.saturating_sub(held);
        self.require(ROOM_TO_WRITE + lacking)?;
        if lacking > 0 {
            // Zeros would take no space on a file system that compresses.
            let (mut file, mut noise) = (File::create(ballast)?, [0; 16 << 10]);
            for _ in 0..BALLAST_BYTES as usize / noise.len() {
                fastrand::fill(&mut noise);
                file.write_all(&noise)?;
            }
        }
        Ok(())
    }

    /// A copy of so many bytes must leave room for the windows that are written meanwhile.
    pub fn check_room_to_copy(&self, bytes: u64) -> io::Result<()> {
        self.require(bytes + ROOM_TO_WRITE)
    }

    pub fn make_room_to_open(&self) -> io::Result<()> {
        self.require(ROOM_TO_OPEN).or_else(|_| {
            fs::remove_file(self.0.join(BALLAST)).ok();
            self.require(ROOM_TO_OPEN)
        })
    }

    fn require(&self, bytes: u64) -> io::Result<()> {
        if self.space().is_some_and(|space| space.free < bytes) {
            return Err(io::Error::new(ErrorKind::StorageFull, "the disk is full"));
        }
        Ok(())
    }
}
