//! The thread that empties the rings before they fill.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

use super::{Feed, lock};
use crate::Error;

/// The feed's lock is not fair, so this is the turn of whoever wants to stop sampling.
const PAUSE_AFTER_WORK: Duration = Duration::from_micros(200);

/// Dropping it ends the thread.
pub(super) struct Reader {
    pub thread_id: u32,
    hang_up: UnixStream,
    thread: Option<JoinHandle<()>>,
}

impl Reader {
    pub fn start(feed: Arc<Mutex<Feed>>) -> Result<Self, Error> {
        let start = || {
            let (hang_up, line) = UnixStream::pair()?;
            let rings = lock(&feed).descriptors()?;
            let (announce, announced) = mpsc::channel();
            let thread = thread::Builder::new().name("flame-collect".into());
            let thread = thread.spawn(move || {
                let _ = announce.send(rustix::thread::gettid().as_raw_pid() as u32);
                run(&feed, &line, &rings);
            })?;
            io::Result::Ok(Self {
                thread_id: announced.recv().map_err(io::Error::other)?,
                hang_up,
                thread: Some(thread),
            })
        };
        start().map_err(Error::during("start a thread"))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // Closing would not do: a forked child may hold a copy of the socket.
        if self.hang_up.shutdown(Shutdown::Both).is_ok() {
            // A panic has been printed already.
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

fn run(feed: &Mutex<Feed>, line: &UnixStream, rings: &[OwnedFd]) {
    let mut watched = vec![PollFd::new(line, PollFlags::IN)];
    watched.extend(rings.iter().map(|ring| PollFd::new(ring, PollFlags::IN)));
    // A signal only makes for a turn with nothing to do.
    while poll(&mut watched, None).is_err() || watched[0].revents().is_empty() {
        lock(feed).read();
        thread::sleep(PAUSE_AFTER_WORK);
    }
}
