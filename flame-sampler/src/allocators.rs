//! Probing a target's allocator before it matters: for a command, before its first instruction.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::{Arc, mpsc};

use crate::Error;
use crate::command_files::{executable_of, libraries_of};
use crate::kernel::ProbeCommand;
use crate::track::MappedFile;

/// The way to the prober's thread.
#[derive(Clone)]
pub(crate) struct Allocators(pub mpsc::Sender<ProbeCommand>);

impl Allocators {
    pub fn tell(&self, order: ProbeCommand) {
        // If the prober is gone, the dropped reply channel says so.
        let _ = self.0.send(order);
    }

    /// Whether any of `files` has an allocator.
    pub fn cover(&self, pid: u32, files: Vec<Arc<MappedFile>>) -> Result<bool, Error> {
        self.ask(|reply| ProbeCommand::Cover(pid, files, reply))?
    }

    /// The executable that `command` will run, and the libraries that it will start with.
    pub fn files_of(&self, command: &Command) -> Vec<Arc<MappedFile>> {
        let Some((path, file)) = executable_of(command) else {
            return Vec::new();
        };
        let linker = self.ask(|reply| ProbeCommand::Linker(Arc::clone(&file), reply));
        let linker = linker.ok().flatten();
        let libraries = linker.map(|it| libraries_of(&path, OsStr::from_bytes(&it), command));
        let libraries = libraries.into_iter().flatten();
        std::iter::once(file)
            .chain(libraries.filter_map(|it| MappedFile::at(&it).map(Arc::new)))
            .collect()
    }

    fn ask<T>(&self, order: impl FnOnce(mpsc::Sender<T>) -> ProbeCommand) -> Result<T, Error> {
        let (reply, answer) = mpsc::channel();
        self.tell(order(reply));
        answer.recv().map_err(|_| Error::Stopped)
    }
}
