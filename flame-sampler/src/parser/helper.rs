//! The helper process's side.

use std::error::Error;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use flame_unwind::names::{Location, add_fingerprints, locate_once};
use flame_unwind::table::OnDemand;
use flame_unwind::{Elf, find_python, table};
use memmap2::{Mmap, MmapOptions, UncheckedAdvice};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::confine::drop_privileges;
use super::kept::Kept;
use super::{HELPER_NAME, Request, Response, allocator, build, wire};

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
    let mut kept = Kept::default();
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
        while let Some(expiry) = kept.drop_expired()
            && !has_request_before(expiry, &socket)
        {}
    }
    Ok(())
}

fn has_request_before(deadline: Instant, socket: &UnixStream) -> bool {
    let timeout = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
    poll(
        &mut [PollFd::new(socket, PollFlags::IN)],
        timeout.ok().as_ref(),
    ) != Ok(0)
}

fn answer(request: Request, files: &[File], kept: &mut Kept) -> Result<Response, Box<dyn Error>> {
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
        Request::Table(key) => {
            let (table, analysis) = table::build_in_steps(&elf, || release_pages(&data))?;
            kept.keep_analysis(key, analysis);
            Response::Table(table)
        }
        Request::Python => Response::Python(find_python(&elf).map(|it| it.map(bytemuck::cast))),
        Request::Allocator => Response::Allocator(allocator::find(&elf)),
        Request::Identity => Response::Identity(elf.identity()),
        Request::Build => Response::Build(build::of(&elf, &data)),
        Request::IsDescribed => {
            let candidate = files.get(1).ok_or("the helper has no descriptor left")?;
            // SAFETY: as for the binary itself.
            let data = unsafe { Mmap::map(candidate) };
            let describes = |data: Mmap| Elf::parse(&data).is_ok_and(|it| elf.is_described_by(&it));
            Response::IsDescribed(data.is_ok_and(describes))
        }
        Request::Locate {
            file: key,
            use_dwarf,
            file_offsets: offsets,
        } => {
            let mut analysis = kept.take_analysis(key);
            let mut locations =
                match locate_in_symbols(&elf, files.get(1), use_dwarf, &mut analysis, &offsets) {
                    Some(locations) => Ok(locations),
                    None => kept.locate((key, &elf, files), use_dwarf, &mut analysis, &offsets),
                };
            if let Ok(locations) = &mut locations {
                add_fingerprints(&elf, &mut analysis, locations);
            }
            kept.keep_analysis(key, analysis);
            Response::Locations(locations?)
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
    analysis: &mut OnDemand,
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
    locate_once(elf, debug_elf.as_ref(), analysis, file_offsets)
}
