//! The vDSO as a file. Every 64-bit process maps the same one, so ours stands for all.

use std::fs::File;
use std::io::Write;

use rustix::fs::{MemfdFlags, memfd_create};

use super::procfs;

pub(super) const PATH: &str = "[vdso]";

pub(super) fn copy() -> Option<File> {
    let own = procfs::code_of(std::process::id()).entries;
    let addresses = &own
        .iter()
        .find(|entry| entry.path.as_os_str() == PATH)?
        .addresses;
    let length = (addresses.end - addresses.start) as usize;
    // SAFETY: the vDSO is readable, never changes, and stays mapped for the life of the process.
    let image = unsafe { std::slice::from_raw_parts(addresses.start as *const u8, length) };
    let mut file = File::from(memfd_create("vdso", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(image).ok()?;
    Some(file)
}
