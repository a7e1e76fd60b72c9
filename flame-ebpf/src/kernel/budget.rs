//! Choosing the events whose stacks are walked, when there are more than the budget allows.
//!
//! Each walk adds to a debt that time pays off, and each step of debt halves the chance of the next
//! walk, so the rate settles at the budget. The chance depends on the past alone, so weighting an
//! event by its inverse leaves no bias. For the same reason, races between CPUs do no harm.

use flame_ebpf::SPENDERS;
use flame_runtimes::mix;

use crate::maps::{control, setting};
use crate::sys::{self, bounded};

const MAX_HALVINGS: u64 = 24;

#[derive(Clone, Copy)]
pub struct Budget {
    /// Its place among the debts.
    account: usize,
    /// A second divided by the walks that it allows; 0 for all.
    cost: u64,
    walks_per_halving: u64,
    /// One spender gets one part in so many, so that a restless one leaves the others exact.
    share: u64,
}

impl Budget {
    /// That of the options, whose spenders are threads.
    #[inline(always)]
    pub fn of_events() -> Self {
        Self {
            account: 0,
            cost: setting!(walk_cost_nanoseconds),
            walks_per_halving: 128,
            share: 8,
        }
    }

    /// For the survey's waits, whose spenders are places in a process's code. Those that seem idle
    /// or only queue for a CPU are minor, and get half as many.
    #[inline(always)]
    pub fn of_waits(is_minor: bool) -> Self {
        Self {
            account: usize::from(is_minor),
            cost: setting!(survey_cost_nanoseconds) << u32::from(is_minor),
            walks_per_halving: 48,
            share: 6,
        }
    }

    /// For page faults, whose spenders are places in the code.
    #[inline(always)]
    pub fn of_faults() -> Self {
        Self {
            account: 2,
            cost: setting!(survey_cost_nanoseconds) / 2,
            walks_per_halving: 128,
            share: 8,
        }
    }

    /// The number of events that this one stands for, if it is chosen.
    #[inline(always)]
    pub fn draw(self, spender: Option<u64>) -> Option<u64> {
        if self.cost == 0 {
            return Some(1);
        }
        let debts = control()?.debts.get_mut(self.account)?;
        let now = sys::monotonic_nanoseconds();
        let slot = spender.map(|it| bounded::<SPENDERS>((mix(0, it) >> 40) as u32));
        let debt = debts.of_all.saturating_sub(now);
        let own_debt = slot.map_or(0, |it| debts.of_spenders[it].saturating_sub(now));
        let scale = 1 << ((debt + own_debt) / self.walks_per_halving / self.cost).min(MAX_HALVINGS);
        if u64::from(sys::random()) & (scale - 1) != 0 {
            return None;
        }
        debts.of_all = now + debt + self.cost;
        if let Some(slot) = slot {
            debts.of_spenders[slot] = now + own_debt + self.cost * self.share;
        }
        Some(scale)
    }
}
