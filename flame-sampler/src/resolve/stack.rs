//! A stack whose walk has ended, and who ran it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use flame_ebpf::{Task, activity};
use flame_symbols::UserFrame;
use flame_unwind::walk::{CodeAddress, FileOffset};

use super::calls::RuntimeCall;
use super::kernel_frames::{has_link, unsign_link};
use crate::jit::JitProcess;
use crate::sample::Sample;
use crate::service::Service;
use crate::track::{AddressSpace, MappedFile};

/// A sample with what was true of its process at that moment.
pub(crate) struct SampleInProcess {
    pub sample: Sample,
    pub space: Arc<AddressSpace>,
    pub cgroup: Option<Arc<str>>,
    pub service: Arc<Service>,
    /// Present if the process has generated code.
    pub jit: Option<Arc<JitProcess>>,
}

#[derive(Clone)]
pub(super) struct Stack {
    pub task: Task,
    /// One of [`activity`].
    pub activity: u32,
    pub cgroup: Option<Arc<str>>,
    pub service: Arc<Service>,
    pub space: Arc<AddressSpace>,
    /// Present if a frame is in generated code.
    pub jit: Option<Arc<JitProcess>>,
    /// All three are innermost first.
    pub kernel_frames: Vec<CodeAddress>,
    pub user_frames: Vec<CodeAddress>,
    pub runtime_calls: Vec<RuntimeCall>,
    pub is_whole: bool,
}

impl Stack {
    pub fn new(
        SampleInProcess {
            sample,
            space,
            cgroup,
            service,
            jit,
        }: SampleInProcess,
        runtime_calls: Vec<RuntimeCall>,
    ) -> Self {
        let is_generated = |frame: &UserFrame| {
            space
                .find(frame.code_address)
                .is_some_and(|mapping| mapping.file().is_none())
        };
        let jit = jit.filter(|_| sample.user_frames.iter().any(is_generated));
        let may_lack_frames =
            sample.is_runtime_cut || jit.as_ref().is_some_and(|it| it.may_lose_frames());
        let mut kernel_frames = sample.kernel_frames;
        if has_link(sample.activity) {
            unsign_link(&mut kernel_frames);
        }
        Self {
            jit,
            task: sample.task,
            activity: sample.activity,
            cgroup,
            service,
            space,
            kernel_frames,
            user_frames: sample
                .user_frames
                .iter()
                .map(|frame| frame.code_address)
                .collect(),
            runtime_calls,
            is_whole: sample.end.is_whole() && !may_lack_frames,
        }
    }

    pub fn without_frames(task: Task, cgroup: Option<Arc<str>>, service: Arc<Service>) -> Self {
        Self {
            task,
            activity: activity::RUNNING,
            cgroup,
            service,
            space: Arc::default(),
            jit: None,
            kernel_frames: Vec::new(),
            user_frames: Vec::new(),
            runtime_calls: Vec::new(),
            is_whole: false,
        }
    }

    pub fn is_waiting(&self) -> bool {
        (activity::BLOCKED..activity::FAULTING).contains(&self.activity)
    }

    /// Cut at the user frame at `position`, which becomes `[unknown]`.
    pub fn unknown_from(&self, position: usize) -> Self {
        Self {
            user_frames: [&self.user_frames[..position], &[CodeAddress(0)]].concat(),
            runtime_calls: Vec::new(),
            is_whole: false,
            ..self.clone()
        }
    }

    /// The same at a later time, if its service has stopped being brief by then.
    pub fn matured_by(&self, time: u64) -> Option<Self> {
        self.service.brief_until.filter(|until| *until <= time)?;
        let service = Service {
            brief_until: None,
            ..Service::clone(&self.service)
        };
        Some(Self {
            service: Arc::new(service),
            ..self.clone()
        })
    }

    fn identity(&self) -> (&Task, [u64; 4], [&[CodeAddress]; 2], &[RuntimeCall]) {
        let facts = [
            self.activity.into(),
            self.space.generation,
            self.is_whole.into(),
            self.service.brief_until.is_some().into(),
        ];
        let frames = [&self.kernel_frames[..], &self.user_frames];
        (&self.task, facts, frames, &self.runtime_calls)
    }

    pub fn size_in_bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&self.kernel_frames[..])
            + size_of_val(&self.user_frames[..])
            + size_of_val(&self.runtime_calls[..])
    }

    /// The user frames that are in files.
    pub fn file_offsets(&self) -> impl Iterator<Item = (&Arc<MappedFile>, FileOffset)> {
        self.user_frames.iter().filter_map(|address| {
            let mapping = self.space.find(*address)?;
            Some((mapping.file()?, mapping.file_offset(*address)))
        })
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Stack {}

impl Hash for Stack {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
