//! A file that is replaced only once its successor is whole, or a stream.

use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use flame_render::svg::PictureError;
use tempfile::NamedTempFile;

use crate::terminal;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub enum Destination {
    Stdout,
    /// A FIFO, a device or an open descriptor, which cannot be replaced.
    Stream(PathBuf),
    File(PathBuf),
}

impl Destination {
    pub fn new(path: &Path) -> Self {
        let is_special = fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir());
        let is_descriptor = ["/dev/stderr", "/dev/fd", "/proc"]
            .iter()
            .any(|it| path.starts_with(it));
        if path == "-" || path == "/dev/stdout" {
            Self::Stdout
        } else if is_special || is_descriptor {
            Self::Stream(path.into())
        } else {
            Self::File(path.into())
        }
    }

    /// Whether this is a regular file, named or redirected to.
    pub fn is_saved(&self) -> bool {
        match self {
            Self::Stdout => fs::metadata("/dev/stdout").is_ok_and(|it| it.is_file()),
            Self::Stream(_) => false,
            Self::File(_) => true,
        }
    }

    /// Fails now if writing would fail later for lack of a folder or of permission.
    pub fn check(&self) -> Result<()> {
        match self {
            // Opening a FIFO would wait for its reader, and closing it would end the reader's input.
            Self::Stdout | Self::Stream(_) => Ok(()),
            Self::File(path) => successor(&behind_links(path))
                .map(drop)
                .map_err(|it| self.failure(it)),
        }
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let outcome = match self {
            Self::Stdout => return terminal::print(write),
            Self::Stream(path) => (File::options().append(true).open(path))
                .and_then(|file| terminal::stream(file, write)),
            Self::File(path) => replace(&behind_links(path), write)
                .inspect(|()| terminal::note(format_args!("wrote {self}"))),
        };
        outcome.map_err(|error| self.failure(error))
    }

    fn failure(&self, error: io::Error) -> anyhow::Error {
        if error
            .get_ref()
            .is_some_and(|cause| cause.is::<PictureError>())
        {
            return error.into();
        }
        // The kind alone, as the full text would name the temporary file.
        let cause = match error.kind() {
            io::ErrorKind::NotFound => "its folder does not exist".into(),
            kind => kind.to_string(),
        };
        anyhow!("cannot write {self}: {cause}; choose another place with -o")
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => formatter.write_str("standard output"),
            Self::Stream(path) | Self::File(path) => path.display().fmt(formatter),
        }
    }
}

fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut file = successor(path)?;
    terminal::stream(&mut file, write)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}

/// An empty file beside `path`, with the owner and permissions that `path` has or would get.
fn successor(path: &Path) -> io::Result<NamedTempFile> {
    // A rename would replace even a file that the user may not write.
    let existing = match File::options().write(true).open(path) {
        Ok(file) => Some(file.metadata()?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let file = tempfile::Builder::new()
        .prefix(".flamectl-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))?;
    if let Some(existing) = existing {
        // Only root may give a file away; for others the new file is their own.
        let _ = fchown(&file, Some(existing.uid()), Some(existing.gid()));
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file)
}

/// Where a symbolic link leads, whether or not there is a file there yet.
fn behind_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(target);
    }
    path
}
