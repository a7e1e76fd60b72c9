//! Calls to an allocator. The stack is walked at the entry, before the probe on the return takes
//! the place of the return address. Calls that the allocator makes to itself do not count.

use aya_ebpf::bindings::BPF_ANY;
use flame_ebpf::{Note, activity, note, signature};

use crate::maps::{CALLS, is_on, setting};
use crate::memory::{OwnMemory, UserMemory};
use crate::sample::Lane;
use crate::task::TaskRef;
use crate::x86_64::CallRegisters;
use crate::{count, notes, stack_copy, sys};

/// A thread's outermost call, until it returns.
#[repr(C)]
pub struct Call {
    stack_pointer: u64,
    /// Where `posix_memalign` puts its result; else 0.
    result_address: u64,
    is_sampled: u64,
}

#[inline(always)]
pub fn on_call(registers: &CallRegisters, signature: u64) -> Option<()> {
    is_on().then_some(())?;
    let thread = sys::thread_id();
    // An equal stack pointer is a tail call. A higher one means that a `longjmp` left the old call.
    // SAFETY: the map is preallocated, and only this thread changes its entry.
    if unsafe { CALLS.get(thread) }.is_some_and(|it| registers.stack_pointer <= it.stack_pointer) {
        return None;
    }
    let task = TaskRef(sys::current_task());
    let pid = task.pid_if_sampled()?;
    let [first, second, third] = registers.arguments;
    let (size, old_block, result_address) = match signature {
        signature::MALLOC => (first, 0, 0),
        signature::CALLOC => (first.wrapping_mul(second), 0, 0),
        signature::REALLOC => (second, first, 0),
        signature::MEMALIGN => (second, 0, 0),
        signature::POSIX_MEMALIGN => (third, 0, first),
        _ => return note_free(pid, first),
    };
    // Each byte has the same chance, so user space knows what a chosen block stands for.
    let interval = setting!(sample_bytes);
    let is_sampled = interval == 0 || (u64::from(sys::random()) * interval) >> 32 < size.max(1);
    let call = Call {
        stack_pointer: registers.stack_pointer,
        result_address,
        is_sampled: is_sampled.into(),
    };
    if CALLS.insert(thread, call, BPF_ANY.into()).is_err() {
        return notes::lose();
    }
    if !is_sampled {
        return note_free(pid, old_block);
    }

    let mut lane = Lane::claim().or_else(notes::lose)?;
    stack_copy::earn_credit(lane.state);
    lane.begin(task, pid, activity::RUNNING);
    lane.add_user_stack(task, OwnMemory);
    if count::define(lane.scratch).is_some() {
        notes::send(Note {
            thread,
            amount: size,
            address: old_block,
            ..notes::on_stack(note::ALLOCATE, &lane.scratch.header)
        });
    }
    lane.end();
    lane.release();
    Some(())
}

#[inline(always)]
pub fn on_return(registers: &CallRegisters) -> Option<()> {
    let thread = sys::thread_id();
    // SAFETY: the map is preallocated, and only this thread changes its entry.
    let call = unsafe { CALLS.get(thread) }?;
    (registers.stack_pointer > call.stack_pointer).then_some(())?;
    if call.is_sampled != 0 {
        let address = match call.result_address {
            0 => registers.result,
            place if registers.result as u32 == 0 => OwnMemory.read_field(place, 0),
            _ => 0,
        };
        notes::send(Note {
            thread,
            address,
            ..notes::plain(note::ALLOCATED)
        });
    }
    CALLS.remove(thread).ok()
}

#[inline(always)]
fn note_free(pid: u32, address: u64) -> Option<()> {
    (address != 0).then_some(())?;
    notes::send(Note {
        pid: pid.into(),
        address,
        ..notes::plain(note::FREE)
    })
}
