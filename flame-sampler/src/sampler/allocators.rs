//! Probing a target's allocator before it matters: for a command, before its first instruction.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};

use crate::Error;
use crate::kernel::Order;
use crate::track::MappedFile;

/// The kernel's limits on scripts that run scripts, and on their first line.
const MAX_SCRIPT_DEPTH: usize = 5;
const MAX_SCRIPT_LINE: u64 = 256;

/// The way to the prober's thread.
#[derive(Clone)]
pub(crate) struct Allocators(pub mpsc::Sender<Order>);

impl Allocators {
    pub fn tell(&self, order: Order) {
        // If the prober is gone, the dropped reply channel says so.
        let _ = self.0.send(order);
    }

    /// Whether any of `files` has an allocator.
    pub fn cover(&self, pid: u32, files: Vec<Arc<MappedFile>>) -> Result<bool, Error> {
        self.ask(|reply| Order::Cover(pid, files, reply))?
    }

    /// The executable that `command` will run, and the libraries that it will start with.
    pub fn files_of(&self, command: &Command) -> Vec<Arc<MappedFile>> {
        let open = |path: &Path| MappedFile::at(path).map(Arc::new);
        let scripts = std::iter::successors(program_of(command), |it| interpreter_of(it));
        let program = scripts.take(MAX_SCRIPT_DEPTH).last();
        let Some((path, file)) = program.and_then(|it| Some((it.canonicalize().ok()?, open(&it)?)))
        else {
            return Vec::new();
        };
        let linker = self.ask(|reply| Order::Linker(Arc::clone(&file), reply));
        let linker = linker.ok().flatten();
        let libraries = linker.map(|it| libraries_of(&path, OsStr::from_bytes(&it), command));
        let libraries = libraries.into_iter().flatten();
        std::iter::once(file)
            .chain(libraries.filter_map(|it| open(&it)))
            .collect()
    }

    fn ask<T>(&self, order: impl FnOnce(mpsc::Sender<T>) -> Order) -> Result<T, Error> {
        let (reply, answer) = mpsc::channel();
        self.tell(order(reply));
        answer.recv().map_err(|_| Error::Stopped)
    }
}

fn program_of(command: &Command) -> Option<PathBuf> {
    let program = command.get_program();
    if program.as_bytes().contains(&b'/') {
        let folder = command.get_current_dir().unwrap_or(".".as_ref());
        return Some(folder.join(program));
    }
    let can_run = |it: std::fs::Metadata| it.is_file() && it.permissions().mode() & 0o111 != 0;
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.metadata().is_ok_and(can_run))
}

fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    let file = MappedFile::at(script)?.open?.file;
    file.take(MAX_SCRIPT_LINE).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.trim_ascii_start();
    Some(OsStr::from_bytes(line.split(u8::is_ascii_whitespace).next()?).into())
}

/// The linkers of glibc and of musl both list what they would load, and run none of it.
fn libraries_of(program: &Path, linker: &OsStr, command: &Command) -> Vec<PathBuf> {
    let variables = command
        .get_envs()
        .filter_map(|(it, value)| Some((it, value?)));
    let mut list = Command::new(linker);
    list.arg("--list").arg(program).envs(variables);
    let listing = list.stdin(Stdio::null()).output();
    let listing = listing.map(|it| it.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let paths = listing.lines().filter_map(|line| {
        let (names, _) = line.trim().rsplit_once(" (0x")?;
        Some(PathBuf::from(names.rsplit(" => ").next()?))
    });
    paths.collect()
}
