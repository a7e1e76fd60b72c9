//! Sending the rest of a stack to user space, when the walk meets code without a table.

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_NO_WAKEUP};
use flame_ebpf::{CpuState, PAGE_BYTES, STACK_PAGE_RECORD, StackPage};
use flame_unwind::walk::x86_64::RED_ZONE_BYTES;

use crate::maps::{RECORDS, setting};
use crate::memory::UserMemory;
use crate::sample::Scratch;
use crate::sys::{Loop, read_field};
use crate::task::TaskRef;

const PAGE: u64 = PAGE_BYTES as u64;
/// The budget, which makes the cost of copies proportional to the sampling rate.
const PAGES_PER_TICK: u64 = 16;
const MAX_CREDIT_PAGES: u64 = 4096;
const MAX_PAGES: u64 = 128;
/// For stacks that are neither the main one nor a thread's, such as coroutines' on the heap.
const PAGES_WITHOUT_TOP: u64 = 16;
/// The usual limit on the size of a stack.
const MAX_STACK_BYTES: u64 = 8 << 20;

#[inline(always)]
pub fn earn_credit(state: &mut CpuState) {
    state.ticks += 1;
    state.page_credit = match state.ticks {
        1 => MAX_CREDIT_PAGES,
        _ => (state.page_credit + PAGES_PER_TICK).min(MAX_CREDIT_PAGES),
    };
}

#[inline(always)]
pub fn send(task: TaskRef, memory: impl UserMemory, state: &mut CpuState, scratch: &mut Scratch) {
    scratch.header.registers.load_saved(&memory);
    let stack_pointer = scratch.header.registers.stack_pointer();
    let first_page = stack_pointer.wrapping_sub(RED_ZONE_BYTES) & !(PAGE - 1);
    let pages = match stack_top(task, stack_pointer) {
        Some(top) => (top.wrapping_sub(first_page) / PAGE + 1).min(MAX_PAGES),
        None => PAGES_WITHOUT_TOP,
    };
    // The last quarter of the ring is kept for the samples themselves.
    let room =
        (setting!(ring_bytes) / 4 * 3).saturating_sub(RECORDS.query(BPF_RB_AVAIL_DATA.into()));
    let pages = pages.min(state.page_credit).min(room / PAGE);
    state.page_credit -= pages;
    Copy {
        memory,
        first_page,
        scratch,
    }
    .run(pages as u32);
}

/// The main stack ends where the kernel put the arguments, and a thread's at its control block.
#[inline(always)]
fn stack_top(task: TaskRef, stack_pointer: u64) -> Option<u64> {
    let distance = |top: u64| top.wrapping_sub(stack_pointer);
    let main_top = read_field(task.loaded_memory()?, setting!(offsets.mm_start_stack));
    let nearest = distance(main_top).min(distance(task.thread_pointer()));
    (nearest < MAX_STACK_BYTES).then(|| stack_pointer.wrapping_add(nearest))
}

struct Copy<'a, M> {
    memory: M,
    first_page: u64,
    scratch: &'a Scratch,
}

impl<M: UserMemory> Loop for Copy<'_, M> {
    #[inline(always)]
    fn turn(&mut self, index: u32) -> Option<()> {
        let mut record = RECORDS.reserve::<StackPage>(0)?;
        // SAFETY: the ring's memory is initialized, and any bytes are a valid `StackPage`.
        let page = unsafe { record.assume_init_mut() };
        page.kind = STACK_PAGE_RECORD;
        page.lane = self.scratch.header.lane;
        page.time = self.scratch.header.time;
        page.address = self.first_page.wrapping_add(u64::from(index) * PAGE);
        // A large buffer on the stack can leave untouched pages between frames.
        if self.memory.copy(&mut page.bytes, page.address) {
            record.submit(BPF_RB_NO_WAKEUP.into());
        } else {
            record.discard(BPF_RB_NO_WAKEUP.into());
        }
        Some(())
    }
}
