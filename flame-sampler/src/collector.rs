//! The thread that empties the kernel's buffers, and pairs each sample with the mappings that its
//! process had at that moment.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use flame_unwind::walk::WalkEnd;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use crate::kernel::ProcessMap;
use crate::resolve::{Message, Placed, Queue};
use crate::sample::Sample;
use crate::source::Source;
use crate::track::{Change, Event, Processes};
use crate::{Batch, Error, Options};

/// Lets events gather during a fork storm, yet finds the files of a process that lives 10 ms.
const PAUSE_AFTER_WORK: Duration = Duration::from_millis(2);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) enum Request {
    /// Answered once the resolver is running.
    Ping(mpsc::Sender<()>),
    Drain(mpsc::Sender<Batch>),
    Pause(mpsc::Sender<()>),
    Quit,
}

/// The other threads' way to reach the collector.
pub(crate) struct Remote {
    requests: mpsc::Sender<Request>,
    bell: Arc<OwnedFd>,
}

impl Remote {
    pub fn tell(&self, request: Request) {
        // If the collector is gone, the dropped reply channel says so.
        if self.requests.send(request).is_ok() {
            let _ = rustix::io::write(&self.bell, &1_u64.to_ne_bytes());
        }
    }

    pub fn ask<T>(&self, request: fn(mpsc::Sender<T>) -> Request) -> Result<T, Error> {
        let (reply, answer) = mpsc::channel();
        self.tell(request(reply));
        answer.recv().map_err(|_| Error::Stopped)
    }
}

pub(crate) struct Collector {
    feed: Box<dyn Source>,
    processes: Processes,
    code: Arc<ProcessMap>,
    queue: Queue,
    requests: mpsc::Receiver<Request>,
    bell: Arc<OwnedFd>,
    flip_interval: Duration,
    /// Events newer than the last samples read, which must wait for any sample before them.
    early_events: Vec<Event>,
    lost_events: u64,
    last_drain: Instant,
    paused_at: Option<Instant>,
}

impl Collector {
    /// Starts the timers.
    pub fn start(
        options: &Options,
        mut feed: Box<dyn Source>,
        processes: Processes,
        code: Arc<ProcessMap>,
        queue: Queue,
    ) -> Result<(Self, Remote), Error> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let bell = Arc::new(bell.map_err(Error::during("create an eventfd"))?);
        let (sender, requests) = mpsc::channel();
        let remote = Remote {
            requests: sender,
            bell: Arc::clone(&bell),
        };
        feed.start_timers()?;
        let collector = Self {
            feed,
            processes,
            code,
            queue,
            requests,
            bell,
            flip_interval: options.flip_interval(),
            early_events: Vec::new(),
            lost_events: 0,
            last_drain: Instant::now(),
            paused_at: None,
        };
        Ok((collector, remote))
    }

    pub fn run(mut self) {
        let mut next_flip = Instant::now() + self.flip_interval;
        let mut next_upkeep = Instant::now() + UPKEEP_INTERVAL;
        loop {
            if self.early_events.is_empty() {
                self.wait_until(next_flip);
            }
            let now = Instant::now();
            if now >= next_flip {
                self.flip();
                next_flip = now + self.flip_interval;
            } else {
                self.collect();
            }
            if now >= next_upkeep {
                self.upkeep();
                next_upkeep = now + UPKEEP_INTERVAL;
            }
            while let Ok(request) = self.requests.try_recv() {
                match request {
                    Request::Ping(reply) => self.queue.send(Message::Ping(reply)),
                    Request::Drain(reply) => self.drain(reply),
                    Request::Pause(reply) => {
                        self.feed.stop_timers();
                        self.paused_at.get_or_insert_with(Instant::now);
                        let _ = reply.send(());
                    }
                    Request::Quit => return,
                }
            }
            std::thread::sleep(PAUSE_AFTER_WORK);
        }
    }

    fn wait_until(&self, deadline: Instant) {
        let descriptors = (self.feed.descriptors().into_iter()).chain([self.bell.as_fd()]);
        let mut watched: Vec<_> = descriptors
            .map(|descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN))
            .collect();
        let timeout = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
        // A signal or an empty bell only makes for a turn with nothing to do.
        let _ = poll(&mut watched, timeout.ok().as_ref());
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
    }

    fn drain(&mut self, reply: mpsc::Sender<Batch>) {
        let now = self.paused_at.unwrap_or_else(Instant::now);
        self.flip();
        self.queue.send(Message::Drain {
            is_last: self.paused_at.is_some(),
            duration: now - std::mem::replace(&mut self.last_drain, now),
            lost_samples: self.feed.take_lost_samples(),
            lost_events: std::mem::take(&mut self.lost_events),
            reply,
        });
    }

    /// Switches the kernel to the other count tables, and passes on what the idle ones hold.
    fn flip(&mut self) {
        let counts = self.feed.flip();
        // The resolver must know a stack before it hears of its repeats.
        self.collect();
        for (task, samples) in counts.without_stack {
            let cgroup = self.feed.cgroup_path(task.cgroup_id);
            self.queue.send(Message::WithoutStack {
                task,
                cgroup,
                samples,
            });
        }
        self.queue.send(Message::Repeats {
            table: counts.table,
            repeats: counts.repeats,
        });
    }

    fn collect(&mut self) {
        let (mut samples, horizon) = self.feed.read_samples();
        samples.sort_by_key(|sample| sample.time);
        let mut events = std::mem::take(&mut self.early_events);
        self.feed.read_events(&mut events);
        events.sort_by_key(|event| event.time);

        let mut events = events.into_iter().peekable();
        for sample in samples {
            while let Some(event) = events.next_if(|event| event.time <= sample.time) {
                self.apply(event);
            }
            self.place(sample);
        }
        while let Some(event) = events.next_if(|event| event.time <= horizon) {
            self.apply(event);
        }
        self.early_events.extend(events);
    }

    fn apply(&mut self, event: Event) {
        if let Change::Lost(count) = event.change {
            self.lost_events += count;
            self.forget_processes();
        } else if self.processes.apply(&event).replaced_code {
            self.code.remove(event.pid);
        }
    }

    fn place(&mut self, mut sample: Sample) {
        let space = match sample.end {
            WalkEnd::NoUserStack => Arc::default(),
            _ => self.processes.space_of(sample.task.pid),
        };
        if let Some(stale) = space.first_frame_in_newer_code(&sample.user_frames, sample.generation)
        {
            // The kernel stepped out of that frame with the table of the file that was there before.
            self.code.remove(sample.task.pid);
            sample.user_frames.truncate(stale + 1);
            sample.end = WalkEnd::BadFrame;
            sample.rest = None;
        }
        let cgroup = self.feed.cgroup_path(sample.task.cgroup_id);
        let jit = self.processes.jit_of(&sample.task, &space);
        self.queue.send_sample(Placed {
            jit,
            sample,
            space,
            cgroup,
        });
    }

    fn upkeep(&mut self) {
        if self.paused_at.is_none() && self.feed.revive_timers() {
            self.forget_processes();
        }
        for pid in self.processes.sweep() {
            self.code.remove(pid);
        }
    }

    /// Events were missed, so every process is read from `/proc` again at its next sample.
    fn forget_processes(&mut self) {
        for pid in self.processes.forget_all() {
            self.code.remove(pid);
        }
    }
}
