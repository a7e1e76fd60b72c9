//! The sampler's side: starting the helper, asking it and checking its answers.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use flame_unwind::Identity;
use flame_unwind::names::Location;
use flame_unwind::walk::PythonLayout;

use super::{Allocator, HELPER_NAME, Request, Response, wire};
use crate::Shortfall;
use crate::budget::TimeBudget;
use crate::track::{MappedFile, OpenFile};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The files of a user other than root may take this long, and then one part in so many of the time.
const BURST_PER_USER: Duration = Duration::from_secs(60);
const SHARE_PER_USER: u32 = 4;
const MAX_NAME_BYTES: usize = 2048;
/// jemalloc with its C++ operators has about 35.
const MAX_ALLOCATOR_FUNCTIONS: usize = 96;
const MAX_INLINE_DEPTH: usize = 64;

/// Every method returns `None` for a file that cannot be read, and logs why.
pub(crate) struct Parser {
    helper: Option<Helper>,
    budget: TimeBudget,
}

impl Parser {
    pub fn start() -> Self {
        Self {
            // A failure shows again, and is logged, at the first request.
            helper: Helper::start().ok(),
            budget: TimeBudget::new(BURST_PER_USER, SHARE_PER_USER),
        }
    }

    /// The unwind table. Any words are safe to search, so it needs no check.
    pub fn table(&mut self, file: &MappedFile) -> Option<Vec<u32>> {
        match self.ask(file, &Request::Table, |own| vec![own])? {
            Response::Table(table) => Some(table),
            _ => None,
        }
    }

    /// The layout of the Python interpreter in `file`, or its version if that is not known.
    pub fn python(&mut self, file: &MappedFile) -> Option<Option<Result<PythonLayout, String>>> {
        match self.ask(file, &Request::Python, |own| vec![own])? {
            Response::Python(found) => Some(found.map(|it| it.map(bytemuck::cast))),
            _ => None,
        }
    }

    /// The functions of any allocator in `file`.
    pub fn allocator(&mut self, file: &MappedFile) -> Option<Allocator> {
        match self.ask(file, &Request::Allocator, |own| vec![own])? {
            Response::Allocator(it) if it.functions.len() <= MAX_ALLOCATOR_FUNCTIONS => Some(it),
            _ => None,
        }
    }

    /// The identity of `file`, or of a `candidate` for its debug file.
    pub fn identity<'a>(
        &mut self,
        file: &'a MappedFile,
        candidate: Option<&'a File>,
    ) -> Option<Identity> {
        let files = |own| vec![candidate.map_or(own, File::as_fd)];
        match self.ask(file, &Request::Identity, files)? {
            Response::Identity(identity) => Some(identity),
            _ => None,
        }
    }

    /// One location for each of `file_offsets`. `number` is unique to `file`.
    pub fn locate<'a>(
        &mut self,
        (file, number): (&'a MappedFile, u64),
        debug_file: Option<&'a File>,
        use_dwarf: bool,
        file_offsets: &[u64],
    ) -> Option<Vec<Location>> {
        let request = Request::Locate {
            file_number: number,
            use_dwarf,
            file_offsets: file_offsets.into(),
        };
        let files = |own| {
            [Some(own), debug_file.map(File::as_fd)]
                .into_iter()
                .flatten()
                .collect()
        };
        match self.ask(file, &request, files)? {
            Response::Locations(locations) if locations.len() == file_offsets.len() => Some(
                locations
                    .into_iter()
                    .zip(file_offsets)
                    .map(checked)
                    .collect(),
            ),
            _ => None,
        }
    }

    fn ask<'a>(
        &mut self,
        file: &'a MappedFile,
        request: &Request,
        descriptors: impl FnOnce(BorrowedFd<'a>) -> Vec<BorrowedFd<'a>>,
    ) -> Option<Response> {
        let open = readable(file)?;
        if open.owner != 0 && !self.budget.allows(open.owner.into()) {
            Shortfall::ParserTime.count_spent("a user's share of the parser's time");
            return None;
        }
        let started = Instant::now();
        let response = self.exchange(request, &descriptors(open.file.as_fd()));
        self.budget.charge(open.owner.into(), started.elapsed());
        match response {
            Ok(Response::Failed(reason)) => tracing::debug!("{:?}: {reason}", open.path),
            Ok(response) => return readable(file).map(|_| response),
            Err(error) => {
                Shortfall::UnreadableFiles.count();
                tracing::warn!("the parser failed on {:?}: {error}", open.path);
            }
        }
        None
    }

    fn exchange(&mut self, request: &Request, files: &[BorrowedFd<'_>]) -> io::Result<Response> {
        // A helper that was killed while idle is not this file's fault.
        self.helper
            .take_if(|helper| !matches!(helper.process.try_wait(), Ok(None)));
        let helper = self.helper.take().map_or_else(Helper::start, Ok)?;
        wire::send(&helper.socket, request, files)?;
        let (response, _) = wire::receive(&helper.socket)?;
        self.helper = Some(helper);
        Ok(response)
    }
}

fn readable(file: &MappedFile) -> Option<&OpenFile> {
    let open = file.unchanged();
    if open.is_none() {
        Shortfall::UnreadableFiles.count();
    }
    open
}

/// Bounds what a file can make the sampler remember.
fn checked((mut location, &file_offset): (Location, &u64)) -> Location {
    if !location.applies_to.contains(&file_offset) {
        return Location::unknown(file_offset);
    }
    location.functions.truncate(MAX_INLINE_DEPTH);
    for text in location
        .functions
        .iter_mut()
        .flat_map(|it| [&mut it.name, &mut it.file])
    {
        text.truncate(text.floor_char_boundary(MAX_NAME_BYTES));
        text.shrink_to_fit();
    }
    location
}

struct Helper {
    process: Child,
    socket: UnixStream,
}

impl Helper {
    fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TIME_LIMIT))?;
        socket.set_write_timeout(Some(TIME_LIMIT))?;
        let process = Command::new("/proc/self/exe")
            .arg0(HELPER_NAME)
            .env_clear()
            // Else glibc raises this after the first large table, and keeps later ones' memory.
            .env("MALLOC_MMAP_THRESHOLD_", "262144")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // After Ctrl-C there are still frames to name.
            .process_group(0)
            .spawn()?;
        Ok(Self { process, socket })
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // Without CAP_KILL the signal is refused, and the closed socket ends the helper instead.
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        if self.process.kill().is_ok() {
            let _ = self.process.wait();
        }
    }
}
