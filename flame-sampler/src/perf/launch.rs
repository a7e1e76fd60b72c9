//! Holding a command between `fork` and `execve` until its events are open.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use super::events::Events;

/// Ends a held child whose parent was killed: the child has both ends of the socket.
const MAX_HOLD: Duration = Duration::from_secs(60);

pub(crate) struct Launcher(pub(super) Arc<Events>);

impl Launcher {
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let (parent, child) = UnixStream::pair()?;
        child.set_read_timeout(Some(MAX_HOLD))?;
        // The hook stays in `command`, where it must not hold a later child.
        let child = Arc::new(child);
        let while_launching = Arc::downgrade(&child);
        let hold = move || match while_launching.upgrade() {
            Some(socket) => announce_and_wait(&socket),
            None => Ok(()),
        };
        // SAFETY: the hook makes three system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(hold) };

        // `spawn` returns only after the `execve`.
        std::thread::scope(|scope| {
            let release = std::thread::Builder::new().spawn_scoped(scope, || {
                let outcome = self.follow_and_release(&parent);
                parent.shutdown(Shutdown::Both).and(outcome)
            })?;
            let spawned = command.spawn();
            let _ = child.shutdown(Shutdown::Both);
            match (spawned, release.join()) {
                (Err(_), Ok(Err(cause))) if cause.kind() == io::ErrorKind::Other => Err(cause),
                (spawned, _) => spawned,
            }
        })
    }

    fn follow_and_release(&self, mut socket: &UnixStream) -> io::Result<()> {
        let mut pid = [0; 4];
        socket.read_exact(&mut pid)?;
        (self.0.follow_launch(u32::from_ne_bytes(pid))).map_err(io::Error::other)?;
        socket.write_all(&[1])
    }
}

fn announce_and_wait(mut socket: &UnixStream) -> io::Result<()> {
    socket.write_all(&std::process::id().to_ne_bytes())?;
    socket.read_exact(&mut [0])
}
