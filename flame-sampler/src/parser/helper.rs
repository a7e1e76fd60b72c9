//! The helper process's side.

use std::error::Error;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use flame_unwind::names::{FileNamer, Location, Source, locate_once};
use flame_unwind::{Elf, find_python, table};
use indexmap::IndexMap;
use memmap2::{Mmap, MmapOptions, UncheckedAdvice};
use rustix::fs::{MemfdFlags, memfd_create};

use super::confine::{MAX_COPY_BYTES, drop_privileges};
use super::{HELPER_NAME, Request, Response, allocator, wire};

/// DWARF is slow to parse, so that of the last few files is kept. Symbol tables never are.
const MAX_KEPT_NAMERS: usize = 16;

/// Call this first in `main`. The sampler runs the program again as its helper process, and there
/// this never returns.
pub fn run_helper_if_requested() {
    if std::env::args_os()
        .next()
        .is_none_or(|name| name != HELPER_NAME)
    {
        return;
    }
    if let Err(error) = serve() {
        eprintln!("{HELPER_NAME}: {error}");
        std::process::exit(1);
    }
    std::process::exit(0);
}

fn serve() -> io::Result<()> {
    rustix::thread::set_name(&std::ffi::CString::new(HELPER_NAME)?)?;
    drop_privileges()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut kept = IndexMap::new();
    // The socket fails when the sampler ends.
    while let Ok((request, files)) = wire::receive(&socket) {
        let response = answer(request, &files, &mut kept)
            .unwrap_or_else(|error| Response::Failed(error.to_string()));
        if wire::send(&socket, &response, &[]).is_err() {
            break;
        }
        if matches!(response, Response::Table(_)) {
            drop(response);
            release_heap();
        }
    }
    Ok(())
}

fn answer(
    request: Request,
    files: &[File],
    kept: &mut IndexMap<u64, Namer>,
) -> Result<Response, Box<dyn Error>> {
    let file = files.first().ok_or("the helper has no descriptor left")?;
    // SAFETY: the file can change under the mapping. That is why this runs in a process of its own,
    // whose answers are checked and whose death costs only this file's names.
    let data = unsafe { Mmap::map(file) }?;
    let mut mended;
    let elf = match Elf::parse(&data) {
        Ok(elf) => elf,
        Err(_) => {
            // SAFETY: as above, and writes to this mapping never reach the file.
            mended = unsafe { MmapOptions::new().map_copy(file) }?;
            Elf::hide_sections(&mut mended);
            Elf::parse(&mended)?
        }
    };
    Ok(match request {
        Request::Table => Response::Table(table::build_in_steps(&elf, || release_pages(&data))?),
        Request::Python => Response::Python(find_python(&elf).map(|it| it.map(bytemuck::cast))),
        Request::Allocator => Response::Allocator(allocator::find(&elf)),
        Request::Identity => Response::Identity(elf.identity()),
        Request::Locate {
            file_number,
            use_dwarf,
            file_offsets,
        } => {
            if let Some(locations) = locate_in_symbols(&elf, files.get(1), use_dwarf, &file_offsets)
            {
                return Ok(Response::Locations(locations));
            }
            let namer = match kept.shift_remove(&file_number) {
                Some(namer) => namer,
                None => Namer::new(files, use_dwarf)?,
            };
            let locations = namer.namer.locate(&elf, &file_offsets);
            if use_dwarf {
                kept.insert(file_number, namer);
                kept.drain(..kept.len().saturating_sub(MAX_KEPT_NAMERS));
            }
            Response::Locations(locations)
        }
    })
}

/// Gives back the pages read so far. If that fails, they go with the mapping.
fn release_pages(file: &Mmap) {
    // SAFETY: the mapping is read-only, so the next read finds the file's bytes again.
    let _ = unsafe { file.unchecked_advise(UncheckedAdvice::DontNeed) };
}

/// A table is built from many small blocks, which glibc would keep.
fn release_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: malloc_trim has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// One pass over the symbols costs far less than an index. `None` if they are not all there is to read.
fn locate_in_symbols(
    elf: &Elf<'_>,
    debug_file: Option<&File>,
    use_dwarf: bool,
    file_offsets: &[u64],
) -> Option<Vec<Location>> {
    if use_dwarf && (debug_file.is_some() || elf.identity().has_dwarf) {
        return None;
    }
    // SAFETY: as for the binary itself.
    let data = debug_file
        .map(|file| unsafe { Mmap::map(file) })
        .transpose()
        .ok()?;
    let debug_elf = data.as_deref().map(Elf::parse).transpose().ok()?;
    locate_once(elf, debug_elf.as_ref(), file_offsets)
}

struct Namer {
    namer: FileNamer,
    /// What the namer's paths lead to.
    _files: Vec<File>,
}

impl Namer {
    /// The last of `files` has the fullest symbols, and the DWARF if any does.
    fn new(files: &[File], use_dwarf: bool) -> io::Result<Self> {
        let files: Vec<File> = files
            .iter()
            .rev()
            .map(reopenable)
            .collect::<io::Result<_>>()?;
        let sources = files.iter().enumerate().map(|(index, file)| Source {
            path: path_of(file),
            use_dwarf: use_dwarf && index == 0,
        });
        Ok(Self {
            namer: FileNamer::new(sources.collect()),
            _files: files,
        })
    }
}

/// blazesym takes only paths, and the helper cannot open a private file through its own descriptor.
fn reopenable(mut file: &File) -> io::Result<File> {
    if let Ok(reopened) = File::open(path_of(file)) {
        return Ok(reopened);
    }
    if file.metadata()?.len() > MAX_COPY_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut copy = File::from(memfd_create("copy", MemfdFlags::CLOEXEC)?);
    file.rewind()?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy)
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
