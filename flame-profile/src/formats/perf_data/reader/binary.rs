//! Opening the files that a recording names. It may name anything, on any machine.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flame_unwind::{Elf, Identity};
use memmap2::Mmap;

use super::container::copy_to_disk;
use super::header::{BuildId, build_id};

/// Which file the kernel saw mapped. The generation is 0 where perf read this from `/proc`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Inode {
    pub device: (u32, u32),
    pub number: u64,
    pub generation: u64,
}

impl Inode {
    pub fn may_be(&self, other: &Self) -> bool {
        self.number == other.number
            && (self.generation == other.generation
                || self.generation == 0
                || other.generation == 0)
    }
}

pub(super) struct Binary {
    pub path: PathBuf,
    pub bytes: Mmap,
    pub identity: Identity,
    file: File,
}

impl Binary {
    /// `None` unless `path` is a regular ELF file.
    pub fn open(path: &Path) -> Option<Self> {
        Self::of(open_regular(path)?, path.into())
    }

    /// The vDSO of the running kernel.
    pub fn own_vdso() -> Option<Self> {
        let maps = fs::read_to_string("/proc/self/maps").ok()?;
        let line = maps.lines().find(|line| line.ends_with(" [vdso]"))?;
        let mut addresses = line
            .split(['-', ' '])
            .map(|it| u64::from_str_radix(it, 16).ok());
        let (start, end) = (addresses.next()??, addresses.next()??);
        let mut memory = File::open("/proc/self/mem").ok()?;
        memory.seek(SeekFrom::Start(start)).ok()?;
        let file = copy_to_disk(&mut memory.take(end - start)).ok()?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        Self::of(file, path.into())
    }

    pub fn build_id(&self) -> Option<BuildId> {
        build_id(self.identity.build_id.as_deref()?)
    }

    /// Whether this is the recorded file; `None` if it is on another device, as under an overlay,
    /// where the numbers say nothing.
    pub fn is(&self, recorded: &Inode) -> Option<bool> {
        let metadata = self.file.metadata().ok()?;
        let device = metadata.dev();
        let (major, minor) = (
            device >> 8 & 0xfff,
            device & 0xff | device >> 12 & 0xfff_ff00,
        );
        let own = Inode {
            device: (major as u32, minor as u32),
            number: metadata.ino(),
            generation: generation(&self.file),
        };
        (own.device == recorded.device).then(|| own.may_be(recorded))
    }

    fn of(file: File, path: PathBuf) -> Option<Self> {
        // SAFETY: the bytes are only parsed, with bounds checks. Linkers and package managers
        // replace a file instead of writing into it.
        let bytes = unsafe { Mmap::map(&file) }.ok()?;
        let identity = Elf::parse(&bytes).ok()?.identity();
        Some(Self {
            path,
            bytes,
            identity,
            file,
        })
    }
}

/// Opening a pipe would wait, and opening a device may act on it.
pub(super) fn open_regular(path: &Path) -> Option<File> {
    let is_regular = path.is_absolute() && fs::metadata(path).ok()?.is_file();
    is_regular.then(|| File::open(path).ok())?
}

/// Where `perf record` may have kept a copy of the file with this id, as `name`.
pub(super) fn in_cache(id: &BuildId, name: &str) -> Vec<PathBuf> {
    let home = std::env::home_dir().map(|home| home.join(".debug"));
    let cache = std::env::var_os("PERF_BUILDID_DIR")
        .map(PathBuf::from)
        .or(home);
    let Some(cache) = cache.and_then(|it| std::path::absolute(it).ok()) else {
        return Vec::new();
    };
    let digits = String::from_iter(id.iter().map(|byte| format!("{byte:02x}")));
    // The sizes of SHA-1, of MD5 and of lld's hash.
    let lengths = [40, 32, 16].into_iter();
    let fitting = lengths.filter(|length| digits[*length..].bytes().all(|digit| digit == b'0'));
    let path = |length| format!(".build-id/{}/{}/{name}", &digits[..2], &digits[2..length]);
    fitting.map(|length| cache.join(path(length))).collect()
}

/// A rebuilt file often gets its old inode number again, but not its generation. 0 if unknown.
fn generation(file: &File) -> u64 {
    use std::ffi::{c_int, c_ulong};
    const FS_IOC_GETVERSION: c_ulong = 0x8008_7601;
    unsafe extern "C" {
        fn ioctl(descriptor: c_int, request: c_ulong, ...) -> c_int;
    }
    let mut generation = 0_u64;
    if cfg!(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )) {
        // SAFETY: this request writes at most eight bytes through the pointer, and none if it fails.
        unsafe { ioctl(file.as_raw_fd(), FS_IOC_GETVERSION, &raw mut generation) };
    }
    generation
}
