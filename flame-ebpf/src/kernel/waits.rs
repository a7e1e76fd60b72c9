//! Time off the CPU: the stack is walked as a thread leaves, and a note tells of its return.

use aya_ebpf::EbpfContext;
use aya_ebpf::bindings::{BPF_ANY, BPF_NOEXIST};
use aya_ebpf::programs::RawTracePointContext;
use flame_ebpf::{OpenWait, TimedEvent, note};

use crate::budget::Budget;
use crate::maps::{WAITING, is_on, setting};
use crate::memory::{MemoryOf, OwnMemory};
use crate::reasons::activity_of;
use crate::sample::Lane;
use crate::task::TaskRef;
use crate::{count, notes, reasons, stack_copy, sys};

/// How often [`look_at`] tries for a stack that the kernel can walk to its end.
const LOOKS: u64 = 3;
/// `-E2BIG`. A key that is there already gives `-EEXIST`, even in a full map.
const MAP_IS_FULL: i32 = -7;

/// Interrupts are off here, so the timer's program never finds the CPU's lane in use.
#[inline(always)]
pub fn on_switch(context: &RawTracePointContext) -> Option<()> {
    is_on().then_some(())?;
    let (is_preempted, next): (u64, u64) = (context.arg(0), context.arg(2));
    let task = TaskRef(sys::current_task());
    close_wait(TaskRef(next));
    // Some kernels leave switches unreported, so this one may have come back unseen.
    close_wait(task);

    let pid = task.pid_if_sampled()?;
    let activity = activity_of(if is_preempted as u8 == 0 {
        task.state()
    } else {
        0
    })?;
    let scale = Budget::of_events().draw(Some(task.0))?;
    let activity = reasons::refine(activity, task, OwnMemory);
    let mut lane = Lane::at(sys::cpu())?;
    stack_copy::earn_credit(lane.state);
    lane.begin(task, pid, activity);
    lane.add_own_kernel_stack(context.as_ptr());
    lane.add_user_stack::<true>(task, OwnMemory);
    open_wait(&mut lane, task, scale);
    lane.end();
    Some(())
}

#[inline(always)]
fn close_wait(task: TaskRef) -> Option<()> {
    // SAFETY: the map is preallocated, so the memory stays valid even if the entry is removed.
    let cpu_time = unsafe { WAITING.get(task.0) }?.cpu_time;
    WAITING.remove(task.0).ok()?;
    notes::send(TimedEvent {
        thread: task.0,
        amount: task.cpu_time().saturating_sub(cpu_time),
        ..notes::plain(note::WAKE)
    })
}

#[inline(always)]
fn open_wait(lane: &mut Lane, task: TaskRef, scale: u64) -> Option<()> {
    count::define(lane.scratch)?;
    let wait = OpenWait {
        cpu_time: task.cpu_time(),
        looks: LOOKS * u64::from(scale > 1 || lane.scratch.is_unfinished()),
    };
    if WAITING.insert(task.0, wait, BPF_ANY.into()).is_err() {
        return notes::lose();
    }
    notes::send(TimedEvent {
        thread: task.0,
        amount: scale,
        ..notes::on_stack(note::SLEEP, &lane.scratch.header)
    })
}

/// Walks a thread that is off its CPU, unless its wait is known exactly and with a finished stack.
#[inline(always)]
pub fn look_at(sleeper: MemoryOf) -> Option<()> {
    let task = sleeper.task();
    let pid = task.pid_if_sampled()?;
    let switches = task.switches();
    let activity = activity_of(task.state()).filter(|_| !task.is_on_cpu())?;
    // Marked first, so that a wake-up during the walk is noted, and with a later time.
    let wait = OpenWait {
        cpu_time: task.cpu_time(),
        looks: LOOKS,
    };
    if WAITING.insert(task.0, wait, BPF_NOEXIST.into()) == Err(MAP_IS_FULL) {
        return notes::lose();
    }
    // SAFETY: the map is preallocated, so the memory stays valid even if the entry is removed.
    let looks = unsafe { &mut (*WAITING.get_ptr_mut(task.0)?).looks };
    let looks_left = looks.checked_sub(1)?;

    let mut lane = Lane::at(setting!(cpus))?;
    stack_copy::earn_credit(lane.state);
    lane.begin(task, pid, reasons::refine(activity, task, sleeper));
    lane.add_kernel_stack_of(sleeper);
    lane.add_user_stack::<true>(task, sleeper);
    if count::define(lane.scratch).is_some() && !task.is_on_cpu() && task.switches() == switches {
        *looks = looks_left * u64::from(lane.scratch.is_unfinished());
        notes::send(TimedEvent {
            thread: task.0,
            ..notes::on_stack(note::ASLEEP, &lane.scratch.header)
        });
    }
    lane.end();
    Some(())
}
