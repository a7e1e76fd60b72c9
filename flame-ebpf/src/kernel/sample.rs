//! Taking one sample.

use core::ffi::c_void;

use flame_ebpf::{CpuState, MAX_KERNEL_FRAMES, SAMPLE_RECORD, SPARE_LANES, SURVEY_LANES};

use crate::arch::registers::interrupted_link;
use crate::maps::{CPUS, entry, setting};
use crate::memory::{MemoryOf, UserMemory};
use crate::scratch::{SCRATCH, Scratch};
use crate::sys::{self, Loop};
use crate::task::TaskRef;
use crate::{count, generated, programs, runtime_walk, stack_copy, user_walk};

/// What one sample at a time is built in.
pub struct Lane {
    pub state: &'static mut CpuState,
    pub scratch: &'static mut Scratch,
}

impl Lane {
    #[inline(always)]
    pub fn at(index: u32) -> Option<Self> {
        let (state, scratch) = (entry(&CPUS, index)?, entry(&SCRATCH, index)?);
        scratch.header.lane = index;
        Some(Self { state, scratch })
    }

    /// The CPU's lane or else a spare one, for a program that can be preempted.
    #[inline(always)]
    pub fn claim() -> Option<Self> {
        Self::claim_among(1 + SPARE_LANES, sys::cpu())
    }

    /// One of the survey's.
    #[inline(always)]
    pub fn claim_for_survey() -> Option<Self> {
        Self::claim_among(SURVEY_LANES, setting!(cpus) + SURVEY_LANES - 1)
    }

    /// Tries `first`, and then those after the CPUs' own.
    #[inline(always)]
    fn claim_among(count: u32, first: u32) -> Option<Self> {
        let mut search = Search {
            found: u64::MAX,
            first: first.into(),
        };
        search.run(count);
        Self::at(search.found as u32)
    }

    /// Follows [`Lane::claim`].
    #[inline(always)]
    pub fn release(self) {
        sys::add_atomically(&mut self.state.claims, -1);
    }

    /// Starts a sample without frames. User space waits for [`Lane::end`].
    #[inline(always)]
    pub fn begin(&mut self, task: TaskRef, pid: u32, activity: u32) {
        self.state.samples += 1;
        self.begin_uncounted(task, pid, activity);
        self.scratch.header.scale = 0;
    }

    /// The same for the survey, whose samples are not among those taken.
    #[inline(always)]
    pub fn begin_uncounted(&mut self, task: TaskRef, pid: u32, activity: u32) {
        let header = &mut self.scratch.header;
        task.describe(pid, &mut header.task);
        sys::add_atomically(&mut self.state.sequence, 1);
        header.kind = SAMPLE_RECORD;
        header.time = sys::monotonic_nanoseconds();
        header.hash = count::hash_task(&header.task);
        header.table = (self.state.active_table % 2) as u32;
        header.activity = activity;
        header.kernel_depth = 0;
    }

    #[inline(always)]
    pub fn add_own_kernel_stack(&mut self, context: *mut c_void) {
        if let Some(frames) = self.scratch.words.first_chunk_mut::<MAX_KERNEL_FRAMES>() {
            self.scratch.header.kernel_depth = sys::kernel_stack(context, frames);
        }
    }

    /// The same for a tick, as [`MAX_KERNEL_FRAMES`] describes it.
    #[inline(always)]
    pub fn add_interrupted_kernel_stack(&mut self, context: *mut c_void) {
        let Some(link) = interrupted_link(context) else {
            return self.add_own_kernel_stack(context);
        };
        let words = &mut self.scratch.words;
        if let Some(frames) = words[1..].first_chunk_mut::<MAX_KERNEL_FRAMES>() {
            let depth = sys::kernel_stack(context, frames);
            (words[0], words[1]) = (words[1], link);
            self.scratch.header.kernel_depth = depth + u32::from(depth > 0);
        }
    }

    #[inline(always)]
    pub fn add_kernel_stack_of(&mut self, sleeper: MemoryOf) {
        if let Some(frames) = self.scratch.words.first_chunk_mut::<MAX_KERNEL_FRAMES>() {
            self.scratch.header.kernel_depth = sys::kernel_stack_of(sleeper.0, frames);
        }
    }

    #[inline(always)]
    pub fn add_user_stack<const UNWINDS: bool>(&mut self, task: TaskRef, memory: impl UserMemory) {
        self.scratch.word_count = self.scratch.header.kernel_depth;
        user_walk::walk::<UNWINDS>(task, memory, self.scratch);
        if self.scratch.is_unfinished() {
            stack_copy::send(task, memory, self.state, self.scratch);
            programs::recognize(task, memory, self.scratch);
        }
        if UNWINDS {
            generated::append(self.scratch);
        }
        runtime_walk::walk::<UNWINDS>(task, memory, self.scratch);
    }

    #[inline(always)]
    pub fn end(&mut self) {
        sys::add_atomically(&mut self.state.sequence, 1);
    }
}

struct Search {
    found: u64,
    first: u64,
}

impl Loop for Search {
    #[inline(always)]
    fn turn(&mut self, attempt: u32) -> Option<()> {
        let index = match attempt {
            0 => self.first as u32,
            _ => setting!(cpus) + attempt - 1,
        };
        // Of two that try at once both may give up, but they never both succeed.
        let claims = &mut entry(&CPUS, index)?.claims;
        sys::add_atomically(claims, 1);
        if *claims == 1 {
            self.found = index.into();
            return None;
        }
        sys::add_atomically(claims, -1);
        Some(())
    }
}
