//! A command that has its pid and waits, just before its exec, to be let go.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command};
use std::thread::{self, JoinHandle};

use rustix::process::{Signal, getpid, kill_process};

use crate::command_files::with_runtime;

/// A command between its `fork` and its `execve`, for a sampler to get ready for. If this is
/// dropped, or the process dies, the command never runs.
pub struct Held {
    /// The command's process id.
    pub pid: u32,
    leash: UnixStream,
    /// `spawn` returns only after the exec.
    spawning: JoinHandle<io::Result<Child>>,
}

impl Held {
    /// Makes a process for the sampler of another program. It has the files of the command's runtime
    /// mapped as code, which is how that sampler finds what to get ready for.
    pub fn fork_with_runtime(command: Command) -> io::Result<Self> {
        let files = with_runtime(&command);
        let open = files.iter().filter_map(|it| it.open.as_ref());
        // SAFETY: nothing reads the mappings.
        let mapped = open.map(|it| unsafe { memmap2::MmapOptions::new().map_exec(&it.file) });
        let _mapped = Vec::from_iter(mapped);
        Self::fork(command)
    }

    /// Makes the process.
    pub(crate) fn fork(mut command: Command) -> io::Result<Self> {
        let (mut leash, mut collar) = UnixStream::pair()?;
        let inherited_leash = leash.as_raw_fd();
        // SAFETY: the closure makes only system calls, and closes the child's own copy of a
        // descriptor that the parent keeps open until the fork has happened.
        unsafe {
            command.pre_exec(move || {
                rustix::io::close(inherited_leash);
                collar.write_all(&process::id().to_ne_bytes())?;
                // An error would be reported to a parent that may be gone, which aborts aloud.
                collar
                    .read_exact(&mut [0])
                    .or_else(|_| Ok(kill_process(getpid(), Signal::KILL)?))
            })
        };
        let spawning = thread::spawn(move || command.spawn());
        let mut pid = [0; 4];
        match leash.read_exact(&mut pid) {
            Ok(()) => Ok(Self {
                pid: u32::from_ne_bytes(pid),
                leash,
                spawning,
            }),
            Err(error) => Err(join(spawning).err().unwrap_or(error)),
        }
    }

    /// Lets the command run.
    pub fn release(mut self) -> io::Result<Child> {
        self.leash.write_all(&[0])?;
        join(self.spawning)
    }
}

fn join(spawning: JoinHandle<io::Result<Child>>) -> io::Result<Child> {
    spawning.join().unwrap_or(Err(ErrorKind::Other.into()))
}
