//! Walked stacks that wait for their names, because naming a file's frames together is far cheaper.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flame_ebpf::{Task, UserFrame};

use super::python::{self, PythonCall};
use super::queue::Placed;
use crate::jit::JitProcess;
use crate::track::{AddressSpace, MappedFile};

/// Waiting stacks take memory and keep their files open.
const MAX_FRAMES: usize = 1 << 20;
const MAX_WAIT: Duration = Duration::from_secs(15);

pub(super) struct Stack {
    pub task: Task,
    pub cgroup: Option<Arc<str>>,
    pub space: Arc<AddressSpace>,
    /// Present if a frame is in generated code.
    pub jit: Option<Arc<JitProcess>>,
    /// Addresses, innermost first.
    pub kernel_frames: Vec<u64>,
    pub user_frames: Vec<u64>,
    pub python_calls: Vec<PythonCall>,
    pub is_whole: bool,
}

impl Stack {
    pub fn new(
        Placed {
            sample,
            space,
            cgroup,
            jit,
        }: Placed,
    ) -> Self {
        let is_generated = |frame: &UserFrame| {
            space
                .find(frame.code_address)
                .is_some_and(|mapping| mapping.file().is_none())
        };
        Self {
            jit: jit.filter(|_| sample.user_frames.iter().any(is_generated)),
            task: sample.task,
            cgroup,
            space,
            kernel_frames: sample.kernel_frames,
            user_frames: sample
                .user_frames
                .iter()
                .map(|frame| frame.code_address)
                .collect(),
            python_calls: python::place(
                sample.python.entries,
                &sample.user_frames,
                sample.end.is_whole(),
            ),
            is_whole: sample.end.is_whole() && !sample.python.is_cut,
        }
    }

    pub fn without_frames(task: Task, cgroup: Option<Arc<str>>) -> Self {
        Self {
            task,
            cgroup,
            space: Arc::default(),
            jit: None,
            kernel_frames: Vec::new(),
            user_frames: Vec::new(),
            python_calls: Vec::new(),
            is_whole: false,
        }
    }

    /// The user frames that are in files.
    pub fn file_offsets(&self) -> impl Iterator<Item = (&Arc<MappedFile>, u64)> {
        self.user_frames.iter().filter_map(|address| {
            let mapping = self.space.find(*address)?;
            Some((mapping.file()?, mapping.file_offset(*address)))
        })
    }
}

#[derive(Default)]
pub(super) struct Pending {
    stacks: Vec<(Arc<Stack>, u64)>,
    frames: usize,
    since: Option<Instant>,
}

impl Pending {
    pub fn add(&mut self, stack: Arc<Stack>, samples: u64) {
        self.since.get_or_insert_with(Instant::now);
        self.frames +=
            1 + stack.kernel_frames.len() + stack.user_frames.len() + stack.python_calls.len();
        self.stacks.push((stack, samples));
    }

    pub fn is_due(&self) -> bool {
        self.frames > MAX_FRAMES || self.since.is_some_and(|since| since.elapsed() > MAX_WAIT)
    }

    pub fn stacks(&self) -> &[(Arc<Stack>, u64)] {
        &self.stacks
    }

    /// The stacks, each with its number of samples.
    pub fn take(&mut self) -> Vec<(Arc<Stack>, u64)> {
        std::mem::take(self).stacks
    }
}
