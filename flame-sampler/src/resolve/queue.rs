//! The channel from the collector to the resolver, which bounds the memory that waits in it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use flame_ebpf::{Task, TimedEvent};
use flame_symbols::StackPages;
use flame_unwind::walk::WalkEnd;
use foldhash::{HashMap, HashSet};

use super::known::Replacement;
use super::stack::SampleInProcess;
use crate::Batch;
use crate::generated::{Namer, ReadAhead};
use crate::sample::{Sample, SlotKey};
use crate::service::Service;
use crate::track::{AddressSpace, MappedFile};

/// Enough to parse the largest binaries while two CPUs are sampled at 999 Hz. Past it samples lose
/// their copied stacks, and past twice as much their frames. Past three times, notes are lost.
const MAX_WAITING_BYTES: usize = 128 << 20;

pub(crate) enum Message {
    /// Sampling starts at this time.
    Begin(u64),
    Samples(Vec<SampleInProcess>),
    /// In order of time.
    Notes(Vec<TimedEvent>),
    /// Of the waits that began before `since`, only those of these threads go on.
    StillWaiting {
        since: u64,
        threads: HashSet<u64>,
    },
    WithoutStack {
        task: Task,
        cgroup: Option<Arc<str>>,
        service: Arc<Service>,
        samples: u64,
    },
    /// By pid.
    Replaced(HashMap<u32, Replacement>),
    /// The contents of one count table of each CPU. Their slots start afresh.
    Repeats {
        table: u32,
        repeats: Vec<(SlotKey, u64)>,
    },
    Drain {
        /// Sampling has ended, so the resolver may wait for the network.
        is_last: bool,
        /// The end of the batch, in monotonic nanoseconds.
        until: u64,
        lost_samples: u64,
        /// Of waits, and of memory.
        survey_losses: [u64; 2],
        lost_events: u64,
        reply: mpsc::Sender<Batch>,
    },
    /// Processes that already run. The sender is dropped once the kernel knows their runtimes.
    Introduce(Vec<(u32, Arc<AddressSpace>)>, mpsc::Sender<()>),
    Prepare(Vec<Arc<MappedFile>>, mpsc::Sender<()>),
}

pub(crate) struct Queue {
    sender: mpsc::Sender<Message>,
    lost_notes: u64,
    waiting_bytes: Arc<AtomicUsize>,
    is_awaited: Arc<AtomicBool>,
    read_ahead: ReadAhead,
}

pub(crate) struct Messages {
    receiver: mpsc::Receiver<Message>,
    waiting_bytes: Arc<AtomicUsize>,
    /// Whether the resolver has nothing to do.
    is_awaited: Arc<AtomicBool>,
}

pub(crate) fn queue(namer: Namer) -> (Queue, Messages) {
    let (sender, receiver) = mpsc::channel();
    let (waiting_bytes, is_awaited) = Default::default();
    (
        Queue {
            sender,
            lost_notes: 0,
            waiting_bytes: Arc::clone(&waiting_bytes),
            is_awaited: Arc::clone(&is_awaited),
            read_ahead: ReadAhead::new(namer),
        },
        Messages {
            receiver,
            waiting_bytes,
            is_awaited,
        },
    )
}

impl Queue {
    pub fn send(&self, message: Message) {
        // If the resolver is gone, the dropped reply channel of the next drain says so.
        let _ = self.sender.send(message);
    }

    pub fn send_notes(&mut self, notes: Vec<TimedEvent>) {
        if self.waiting_bytes.load(Relaxed) > 3 * MAX_WAITING_BYTES {
            self.lost_notes += notes.len() as u64;
        } else if !notes.is_empty() {
            (self.waiting_bytes).fetch_add(size_of_val(&notes[..]), Relaxed);
            self.send(Message::Notes(notes));
        }
    }

    pub fn take_lost_notes(&mut self) -> u64 {
        std::mem::take(&mut self.lost_notes)
    }

    /// Together, as the resolver would be woken for each.
    pub fn send_samples(&mut self, samples: Vec<SampleInProcess>) {
        if !self.is_awaited.load(Relaxed) {
            samples
                .iter()
                .for_each(|it| self.read_ahead.offer(&it.sample));
        }
        if !samples.is_empty() {
            let admitted = samples.into_iter().map(|placed| self.admit(placed));
            self.send(Message::Samples(admitted.collect()));
        }
    }

    fn admit(&self, mut placed: SampleInProcess) -> SampleInProcess {
        let waiting = self.waiting_bytes.load(Relaxed);
        if waiting > 2 * MAX_WAITING_BYTES {
            placed.sample = Sample {
                kernel_frames: Vec::new(),
                user_frames: Vec::new(),
                runtime_frames: Vec::new(),
                generated_frames: Vec::new(),
                end: WalkEnd::Unreadable,
                rest: None,
                ..placed.sample
            };
        }
        if waiting > MAX_WAITING_BYTES
            && let Some(rest) = &mut placed.sample.rest
        {
            rest.pages = StackPages::default();
        }
        self.waiting_bytes
            .fetch_add(size_in_bytes(&placed.sample), Relaxed);
        placed
    }
}

impl Messages {
    /// The next message, or `None` once the collector has ended.
    pub fn receive(&self) -> Option<Message> {
        self.is_awaited.store(true, Relaxed);
        let message = self.receiver.recv().ok()?;
        self.is_awaited.store(false, Relaxed);
        let bytes = match &message {
            Message::Samples(all) => all.iter().map(|it| size_in_bytes(&it.sample)).sum(),
            Message::Notes(notes) => size_of_val(&notes[..]),
            _ => 0,
        };
        self.waiting_bytes.fetch_sub(bytes, Relaxed);
        Some(message)
    }
}

fn size_in_bytes(sample: &Sample) -> usize {
    size_of::<SampleInProcess>()
        + size_of_val(&sample.kernel_frames[..])
        + size_of_val(&sample.user_frames[..])
        + size_of_val(&sample.runtime_frames[..])
        + size_of_val(&sample.generated_frames[..])
        + sample
            .rest
            .as_ref()
            .map_or(0, |rest| rest.pages.size_in_bytes())
}
