//! Choosing the events whose stacks are walked, when there are more than the budget allows.
//!
//! Each walk adds to a debt that time pays off, and each step of debt halves the chance of the next
//! walk, so the rate settles at the budget. The chance depends on the past alone, so weighting an
//! event by its inverse leaves no bias. For the same reason, races between CPUs do no harm.

use flame_ebpf::THREAD_DEBTS;
use flame_runtimes::mix;

use crate::maps::{control, setting};
use crate::sys::{self, bounded};
use crate::task::TaskRef;

const WALKS_PER_HALVING: u64 = 128;
const MAX_HALVINGS: u64 = 24;
/// One thread gets one part in so many, so that a restless one leaves the others' waits exact.
const THREAD_SHARE: u64 = 8;

/// The number of events that this one stands for, if it is chosen.
#[inline(always)]
pub fn draw(thread: Option<TaskRef>) -> Option<u64> {
    let cost = setting!(walk_cost_nanoseconds);
    if cost == 0 {
        return Some(1);
    }
    let (control, now) = (control()?, sys::monotonic_nanoseconds());
    let slot = thread.map(|task| bounded::<THREAD_DEBTS>((mix(0, task.0) >> 40) as u32));
    let debt = control.in_debt_until.saturating_sub(now);
    let own_debt = slot.map_or(0, |it| control.thread_in_debt_until[it].saturating_sub(now));
    let scale = 1 << ((debt + own_debt) / WALKS_PER_HALVING / cost).min(MAX_HALVINGS);
    if u64::from(sys::random()) & (scale - 1) != 0 {
        return None;
    }
    control.in_debt_until = now + debt + cost;
    if let Some(slot) = slot {
        control.thread_in_debt_until[slot] = now + own_debt + cost * THREAD_SHARE;
    }
    Some(scale)
}
