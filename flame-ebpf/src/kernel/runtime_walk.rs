//! Running the walker of the sampled process's runtime.

use flame_ebpf::MAX_RUNTIME_FRAMES;
use flame_runtimes::{Step, Walker, WalkerUser, mix, with_walker};

use crate::functions;
use crate::memory::UserMemory;
use crate::scratch::Scratch;
use crate::sys::Loop;
use crate::task::TaskRef;

/// Enough to pass 4,096 threads in search of the sampled one, and then to describe each frame.
const MAX_TURNS: u32 = 4096 + 3 * MAX_RUNTIME_FRAMES;

/// Appends the frames of the runtime in `scratch`, and notes if some are missing.
#[inline(always)]
pub fn walk<const ALL: bool>(task: TaskRef, memory: impl UserMemory, scratch: &mut Scratch) {
    scratch.header.runtime = scratch.runtime.layout.runtime;
    with_walker::<ALL>(
        scratch.header.runtime,
        Start {
            task,
            memory,
            scratch,
        },
    );
}

struct Start<'a, M> {
    task: TaskRef,
    memory: M,
    scratch: &'a mut Scratch,
}

impl<M: UserMemory> WalkerUser for Start<'_, M> {
    #[inline(always)]
    fn run<W: Walker>(self) {
        let Self {
            task,
            memory,
            scratch,
        } = self;
        W::in_state(&mut scratch.walker).begin(
            &scratch.runtime,
            task.thread_pointer(),
            &scratch.header.registers,
            &memory,
        );
        scratch.header.runtime_is_cut = 1;
        scratch.frame.object = 0;
        scratch.is_describing = 0;
        let walker = core::marker::PhantomData::<W>;
        Turns {
            memory,
            scratch,
            walker,
        }
        .run(MAX_TURNS);
    }
}

struct Turns<'a, M, W> {
    memory: M,
    scratch: &'a mut Scratch,
    walker: core::marker::PhantomData<W>,
}

impl<M: UserMemory, W: Walker> Loop for Turns<'_, M, W> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> Option<()> {
        let scratch = &mut *self.scratch;
        if scratch.is_describing != 0 {
            functions::describe::<W>(self.memory, scratch);
            return Some(());
        }
        let walker = W::in_state(&mut scratch.walker);
        match walker.step(&scratch.runtime.layout, &self.memory, &mut scratch.frame) {
            Step::Frame if scratch.header.runtime_depth < MAX_RUNTIME_FRAMES => {}
            Step::Searching => return Some(()),
            Step::Root => {
                scratch.header.runtime_is_cut = 0;
                return None;
            }
            Step::Frame | Step::Cut => return None,
        }
        if scratch.frame.id != 0 {
            // Until the sample is counted, that is the hash of its task.
            scratch.frame.id = mix(scratch.header.hash, scratch.frame.id) | 1;
            scratch.is_describing = functions::is_new(scratch).into();
        }
        scratch.push_runtime_frame();
        Some(())
    }
}
