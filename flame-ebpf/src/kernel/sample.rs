//! Taking one sample.

use aya_ebpf::EbpfContext;
use aya_ebpf::programs::PerfEventContext;
use aya_log_ebpf::warn;
use flame_ebpf::{Code, CpuState, MAX_KERNEL_FRAMES, SAMPLE_RECORD, SampleHeader};
use flame_unwind::walk::WalkEnd;

use crate::maps::{CPUS, SCRATCH, entry};
use crate::python::PythonWalk;
use crate::python_name::SENT_SLOTS;
use crate::sys::{self, bounded};
use crate::task::{TaskRef, describe_if_sampled};
use crate::x86_64::SavedRegisters;
use crate::{count, stack_copy, user_walk};

/// Room for the deepest kernel, user and Python stacks together, as a power of two.
pub const FRAME_WORDS: usize = 8192;

/// A sample being built. The verifier does not track values kept in a map, so loops over this state
/// cost it one pass.
#[repr(C)]
pub struct Scratch {
    pub word_count: u32,
    /// The mapping of the last frame, which is usually that of the next.
    pub code: Code,
    pub saved: SavedRegisters,
    pub python: PythonWalk,
    pub header: SampleHeader,
    /// Follows the header, as it does in the ring.
    pub words: [u64; FRAME_WORDS],
    pub python_sent: [u64; SENT_SLOTS],
}

impl Scratch {
    #[inline(always)]
    pub fn push(&mut self, word: u64) {
        self.words[bounded::<FRAME_WORDS>(self.word_count)] = word;
        self.word_count += 1;
    }
}

#[inline(always)]
pub fn on_tick(context: &PerfEventContext) -> Option<()> {
    let cpu = sys::cpu();
    let state = entry(&CPUS, cpu)?;
    let scratch = entry(&SCRATCH, cpu)?;
    state.ticks += 1;
    stack_copy::earn_credit(state);
    let task = TaskRef(sys::current_task());
    describe_if_sampled(task, &mut scratch.header.task)?;

    let overflows = state.ring_overflows;
    sys::increment_atomically(&mut state.sequence);
    scratch.header.cpu = cpu;
    take(context, task, state, scratch);
    sys::increment_atomically(&mut state.sequence);

    if state.ring_overflows != overflows && state.ring_overflows & overflows == 0 {
        warn!(
            context,
            "the sample ring is full: {} stacks dropped on CPU {}", state.ring_overflows, cpu
        );
    }
    Some(())
}

#[inline(always)]
fn take(context: &PerfEventContext, task: TaskRef, state: &mut CpuState, scratch: &mut Scratch) {
    state.samples += 1;
    let header = &mut scratch.header;
    header.kind = SAMPLE_RECORD;
    header.time = sys::monotonic_nanoseconds();
    header.hash = count::hash_task(&header.task);
    header.table = (state.active_table % 2) as u32;
    if let Some(frames) = scratch.words.first_chunk_mut::<MAX_KERNEL_FRAMES>() {
        header.kernel_depth = sys::kernel_stack(context.as_ptr(), frames);
    }
    scratch.word_count = header.kernel_depth;

    user_walk::walk(task, scratch);
    if scratch.header.end == WalkEnd::UnknownCode as u32 {
        stack_copy::send(task, state, scratch);
        count::send_unfinished(state, scratch);
    } else {
        count::count(state, scratch);
    }
}
