//! Keeping one user's files from taking all of the helper's time.

use std::time::{Duration, Instant};

use foldhash::HashMap;

/// A user may use the helper this long at a stretch, and one part in `SHARE` in the long run.
const BURST: Duration = Duration::from_secs(60);
const SHARE: u32 = 4;

/// For each owner of files: when all the time spent on them will have been paid back.
#[derive(Default)]
pub(super) struct TimeBudget(HashMap<u32, Instant>);

impl TimeBudget {
    pub fn allows(&self, owner: u32) -> bool {
        let is_within = |paid: &Instant| *paid < Instant::now() + BURST * SHARE;
        owner == 0 || self.0.get(&owner).is_none_or(is_within)
    }

    pub fn charge(&mut self, owner: u32, spent: Duration) {
        let now = Instant::now();
        self.0.retain(|_, paid| *paid > now);
        *self.0.entry(owner).or_insert(now) += spent * SHARE;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_stops_only_its_owner_and_never_root() {
        let mut budget = TimeBudget::default();
        budget.charge(1000, BURST / 2);
        assert!(budget.allows(1000));

        budget.charge(1000, BURST);
        budget.charge(0, BURST * 2);
        assert_eq!(
            [1000, 1001, 0].map(|owner| budget.allows(owner)),
            [false, true, true]
        );
    }
}
