//! The sample that a timer or an event counter triggers.

use aya_ebpf::EbpfContext;
use aya_ebpf::programs::PerfEventContext;
use aya_log_ebpf::warn;
use flame_ebpf::{TimedEvent, activity, note};

use crate::budget::Budget;
use crate::maps::{PACES, entry, is_on, setting};
use crate::memory::OwnMemory;
use crate::sample::Lane;
use crate::task::TaskRef;
use crate::{arch, count, notes, stack_copy, sys};

#[inline(always)]
pub fn on_tick<const UNWINDS: bool>(context: &PerfEventContext) -> Option<()> {
    let cpu = sys::cpu();
    (is_on() && entry(&PACES, cpu)?.chooses(sys::random())).then_some(())?;
    let mut lane = Lane::at(cpu)?;
    stack_copy::earn_credit(lane.state);
    let task = TaskRef(sys::current_task());
    let pid = task.pid_if_sampled()?;
    let scale = match setting!(budget_covers_ticks) {
        0 => 1,
        _ => Budget::of_events().draw(None)?,
    };

    let overflows = lane.state.ring_overflows;
    lane.begin(task, pid, activity::RUNNING);
    lane.add_interrupted_kernel_stack(context.as_ptr());
    lane.add_user_stack::<UNWINDS>(task, OwnMemory);
    if setting!(is_precise) != 0 {
        let address = arch::registers::reported_instruction(context.as_ptr());
        let is_in_kernel = (address as i64) < 0;
        if is_in_kernel == (lane.scratch.header.kernel_depth > 0) {
            lane.scratch.words[0] = address;
        }
    }
    if setting!(sends_notes) == 0 {
        count::count(lane.state, lane.scratch);
    } else if count::define(lane.scratch).is_some() {
        let worth = match setting!(sample_worth) {
            0 => sys::sample_period(context),
            fixed => fixed,
        };
        notes::send(TimedEvent {
            amount: worth.wrapping_mul(scale),
            ..notes::on_stack(note::TICK, &lane.scratch.header)
        });
    }
    lane.end();

    let state = lane.state;
    let has_doubled = state.ring_overflows != overflows && state.ring_overflows & overflows == 0;
    if setting!(logs_overflows) != 0 && has_doubled {
        warn!(
            context,
            "the sample ring is full: {} stacks dropped on CPU {}", state.ring_overflows, cpu
        );
    }
    Some(())
}
