//! The channel from the collector to the resolver, which bounds the memory that waits in it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use flame_ebpf::Task;

use crate::Batch;
use crate::jit::JitProcess;
use crate::sample::{Sample, SlotKey, StackPages};
use crate::track::AddressSpace;

/// Enough to parse the largest binaries while two CPUs are sampled at 999 Hz. Past it samples lose
/// their copied stacks, and past twice as much their frames.
const MAX_WAITING_BYTES: usize = 128 << 20;

/// A sample with what was true of its process at that moment.
pub(crate) struct Placed {
    pub sample: Sample,
    pub space: Arc<AddressSpace>,
    pub cgroup: Option<Arc<str>>,
    /// Present if the process has generated code.
    pub jit: Option<Arc<JitProcess>>,
}

pub(crate) enum Message {
    Sample(Placed),
    WithoutStack {
        task: Task,
        cgroup: Option<Arc<str>>,
        samples: u64,
    },
    /// The contents of one count table of each CPU. Their slots start afresh.
    Repeats {
        table: u32,
        repeats: Vec<(SlotKey, u64)>,
    },
    Drain {
        /// Sampling has ended, so the resolver may wait for the network.
        is_last: bool,
        duration: Duration,
        lost_samples: u64,
        lost_events: u64,
        reply: mpsc::Sender<Batch>,
    },
    Ping(mpsc::Sender<()>),
}

pub(crate) struct Queue {
    sender: mpsc::Sender<Message>,
    waiting_bytes: Arc<AtomicUsize>,
}

pub(crate) struct Messages {
    receiver: mpsc::Receiver<Message>,
    waiting_bytes: Arc<AtomicUsize>,
}

pub(crate) fn queue() -> (Queue, Messages) {
    let (sender, receiver) = mpsc::channel();
    let waiting_bytes = Arc::default();
    (
        Queue {
            sender,
            waiting_bytes: Arc::clone(&waiting_bytes),
        },
        Messages {
            receiver,
            waiting_bytes,
        },
    )
}

impl Queue {
    pub fn send(&self, message: Message) {
        // If the resolver is gone, the dropped reply channel of the next drain says so.
        let _ = self.sender.send(message);
    }

    pub fn send_sample(&self, mut placed: Placed) {
        let waiting = self.waiting_bytes.load(Relaxed);
        if waiting > 2 * MAX_WAITING_BYTES {
            let Placed { sample, cgroup, .. } = placed;
            return self.send(Message::WithoutStack {
                task: sample.task,
                cgroup,
                samples: 1,
            });
        }
        if waiting > MAX_WAITING_BYTES
            && let Some(rest) = &mut placed.sample.rest
        {
            rest.pages = StackPages::default();
        }
        self.waiting_bytes
            .fetch_add(size_in_bytes(&placed.sample), Relaxed);
        self.send(Message::Sample(placed));
    }
}

impl Messages {
    /// The next message, or `None` once the collector has ended.
    pub fn receive(&self) -> Option<Message> {
        let message = self.receiver.recv().ok()?;
        if let Message::Sample(placed) = &message {
            self.waiting_bytes
                .fetch_sub(size_in_bytes(&placed.sample), Relaxed);
        }
        Some(message)
    }
}

fn size_in_bytes(sample: &Sample) -> usize {
    size_of::<Message>()
        + size_of_val(&sample.kernel_frames[..])
        + size_of_val(&sample.user_frames[..])
        + size_of_val(&sample.python.entries[..])
        + sample
            .rest
            .as_ref()
            .map_or(0, |rest| rest.pages.size_in_bytes())
}
