//! The Unix socket, owned by one daemon at a time.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    os::fd::AsRawFd,
    os::unix::{
        fs::{FileTypeExt, PermissionsExt},
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
};

use rustix::fs::{FileType, Mode, OFlags, fstat, open};

/// Why the daemon cannot listen.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("another daemon is listening on {0}; stop it, or choose another --socket")]
    Taken(PathBuf),
    #[error("{0} exists and is not a socket; choose another --socket")]
    NotASocket(PathBuf),
    #[error(
        "the socket path {0} is over the limit of {MAX_PATH_BYTES} bytes; choose a shorter --socket"
    )]
    TooLong(PathBuf),
    #[error("cannot listen on {0}: {1}; run flamed as root, with --socket in a writable folder")]
    Io(PathBuf, io::Error),
}

/// The size of `sun_path`, less its terminator.
const MAX_PATH_BYTES: usize = 107;

/// The right to a socket's path. Dropping it removes the socket.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

/// Listens on `path`, in place of any socket that a dead daemon left. Anyone may connect.
pub fn bind(path: &Path) -> Result<(UnixListener, Claim), BindError> {
    let failed = |error| BindError::Io(path.into(), error);
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Err(BindError::TooLong(path.into()));
    }
    if path
        .symlink_metadata()
        .is_ok_and(|file| !file.file_type().is_socket())
    {
        return Err(BindError::NotASocket(path.into()));
    }
    create_folders_above(path).map_err(failed)?;
    let lock = open_lock(path).map_err(failed)?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => BindError::Taken(path.into()),
        TryLockError::Error(error) => failed(error),
    })?;
    match UnixStream::connect(path) {
        Ok(_) => return Err(BindError::Taken(path.into())),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            fs::remove_file(path).map_err(failed)?;
        }
        Err(_) => {}
    }
    let listener = UnixListener::bind(path).map_err(failed)?;
    set_mode(path, FileType::Socket, 0o666).map_err(failed)?;
    listener.set_nonblocking(true).map_err(failed)?;
    let claim = Claim {
        path: path.into(),
        _lock: lock,
    };
    Ok((listener, claim))
}

/// Those that exist keep their mode, which can close the socket to some users.
fn create_folders_above(socket: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let missing = Vec::from_iter(socket.ancestors().skip(1).take_while(is_missing));
    missing.into_iter().rev().try_for_each(|folder| {
        fs::create_dir_all(folder)?;
        set_mode(folder, FileType::Directory, 0o755)
    })
}

/// Unlike chmod, it follows no link that someone has swapped in.
fn set_mode(path: &Path, kind: FileType, mode: u32) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = open(path, flags, Mode::empty())?;
    if FileType::from_raw_mode(fstat(&file)?.st_mode) != kind {
        return Err(ErrorKind::AlreadyExists.into());
    }
    let itself = format!("/proc/self/fd/{}", file.as_raw_fd());
    fs::set_permissions(itself, PermissionsExt::from_mode(mode))
}

/// The socket may be in a folder where others can plant a link.
fn open_lock(socket: &Path) -> io::Result<File> {
    let flags = OFlags::CREATE | OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let path = socket.with_added_extension("lock");
    Ok(open(path, flags, Mode::RUSR | Mode::WUSR)?.into())
}

impl Drop for Claim {
    fn drop(&mut self) {
        // A socket that stays is replaced at the next start.
        let _ = fs::remove_file(&self.path);
    }
}
