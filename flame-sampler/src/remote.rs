//! How the other threads reach the collector.

use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};

use rustix::event::{EventfdFlags, eventfd};

use crate::track::MappedFile;
use crate::{Batch, Error};

pub(crate) enum Request {
    /// Answered once these files are ready for their first sample.
    Prepare(Vec<Arc<MappedFile>>, mpsc::Sender<()>),
    /// The kernel can now give a better stack for some thread that sleeps.
    SleeperScan,
    Drain(mpsc::Sender<Batch>),
    Pause(mpsc::Sender<()>),
    Quit,
}

#[derive(Clone)]
pub(crate) struct Remote {
    requests: mpsc::Sender<Request>,
    bell: Arc<OwnedFd>,
}

/// The collector's end.
pub(crate) struct Inbox {
    pub requests: mpsc::Receiver<Request>,
    /// Readable after each request.
    pub bell: Arc<OwnedFd>,
}

impl Remote {
    pub fn new() -> Result<(Self, Inbox), Error> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let bell = Arc::new(bell.map_err(Error::during("create an eventfd"))?);
        let (sender, requests) = mpsc::channel();
        let remote = Self {
            requests: sender,
            bell: Arc::clone(&bell),
        };
        Ok((remote, Inbox { requests, bell }))
    }

    pub fn tell(&self, request: Request) {
        // If the collector is gone, the dropped reply channel says so.
        if self.requests.send(request).is_ok() {
            let _ = rustix::io::write(&self.bell, &1_u64.to_ne_bytes());
        }
    }

    pub fn ask<T>(&self, request: impl FnOnce(mpsc::Sender<T>) -> Request) -> Result<T, Error> {
        let (reply, answer) = mpsc::channel();
        self.tell(request(reply));
        answer.recv().map_err(|_| Error::Stopped)
    }
}
