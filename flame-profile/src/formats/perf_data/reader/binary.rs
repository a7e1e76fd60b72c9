//! Opening the files that a recording names. It may name anything, on any machine.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use flame_symbols::{Binary, hex};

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

/// The vDSO of the running kernel.
pub(super) fn own_vdso() -> Option<Binary> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let line = maps.lines().find(|line| line.ends_with(" [vdso]"))?;
    let mut addresses = line
        .split(['-', ' '])
        .map(|it| u64::from_str_radix(it, 16).ok());
    let (start, end) = (addresses.next()??, addresses.next()??);
    let mut memory = File::open("/proc/self/mem").ok()?;
    memory.seek(SeekFrom::Start(start)).ok()?;
    Binary::of(
        copy_to_disk(&mut memory.take(end - start)).ok()?,
        "/vdso".as_ref(),
    )
}

pub(super) fn build_id_of(binary: &Binary) -> Option<BuildId> {
    build_id(binary.identity.build_id.as_deref()?)
}

/// Whether this is the recorded file; `None` if it is on another device, as under an overlay,
/// where the numbers say nothing.
pub(super) fn is_recorded(binary: &Binary, recorded: &Inode) -> Option<bool> {
    let metadata = binary.image.file().metadata().ok()?;
    let device = metadata.dev();
    let (major, minor) = (
        device >> 8 & 0xfff,
        device & 0xff | device >> 12 & 0xfff_ff00,
    );
    let own = Inode {
        device: (major as u32, minor as u32),
        number: metadata.ino(),
        generation: generation(binary.image.file()),
    };
    (own.device == recorded.device).then(|| own.may_be(recorded))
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
    let digits = hex(id);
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
