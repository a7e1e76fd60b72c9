//! The files that a command will run.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use crate::track::MappedFile;

/// The kernel's limits on scripts that run scripts, and on their first line.
const MAX_SCRIPT_DEPTH: usize = 5;
const MAX_SCRIPT_LINE: u64 = 256;
const WRAPPERS: [&str; 7] = [
    "env", "bash", "dash", "busybox", "nice", "taskset", "timeout",
];
const MAX_WRAPPED_WORDS: usize = 16;

/// For a script, its interpreter.
pub(crate) fn executable_of(command: &Command) -> Option<(PathBuf, Arc<MappedFile>)> {
    let scripts = std::iter::successors(program_of(command), |it| interpreter_of(it));
    let program = scripts.take(MAX_SCRIPT_DEPTH).last()?;
    Some((
        program.canonicalize().ok()?,
        Arc::new(MappedFile::at(&program)?),
    ))
}

/// That, any program that `env` or a shell is told to run, and the libraries of their runtimes.
pub(crate) fn with_runtime(command: &Command) -> Vec<Arc<MappedFile>> {
    let Some((path, program)) = executable_of(command) else {
        return Vec::new();
    };
    let is_wrapper = path
        .file_name()
        .is_some_and(|it| WRAPPERS.iter().any(|name| it == *name));
    let mut words = program_of(command)
        .and_then(|it| first_line_of(&it))
        .unwrap_or_default();
    words.extend(command.get_args().map(OsString::from));
    let words = words.iter().filter(|_| is_wrapper);
    let words = words.flat_map(|it| it.as_bytes().split(u8::is_ascii_whitespace));
    let wrapped = (words.take(MAX_WRAPPED_WORDS).map(OsStr::from_bytes))
        .filter_map(|it| executable_of(&Command::new(it)));
    let mut files = Vec::new();
    for (path, program) in std::iter::once((path, program)).chain(wrapped) {
        let libraries = flame_runtimes::libraries_of_launcher(&path);
        files.push(program);
        files.extend(
            libraries
                .iter()
                .filter_map(|it| MappedFile::at(it).map(Arc::new)),
        );
    }
    files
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
    Some(first_line_of(script)?.first()?.into())
}

/// The words after `#!`.
fn first_line_of(script: &Path) -> Option<Vec<OsString>> {
    let mut start = Vec::new();
    let file = MappedFile::at(script)?.open?.file;
    file.take(MAX_SCRIPT_LINE).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.trim_ascii_start();
    let line = line.split(|it| *it == b'\n').next()?;
    let words = line
        .split(u8::is_ascii_whitespace)
        .filter(|it| !it.is_empty());
    Some(words.map(OsStr::from_bytes).map(OsString::from).collect())
}

/// The linkers of glibc and of musl both list what they would load, and run none of it.
pub(crate) fn libraries_of(program: &Path, linker: &OsStr, command: &Command) -> Vec<PathBuf> {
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
