//! Keeping one user, or one file system, from taking all of a thread's time.

use std::time::{Duration, Instant};

use foldhash::HashMap;

/// Each account may use `burst` at a stretch, and one part in `share` in the long run.
pub(crate) struct TimeBudget {
    burst: Duration,
    share: u32,
    /// When all the time spent on an account will have been paid back.
    paid_back: HashMap<u64, Instant>,
}

impl TimeBudget {
    pub fn new(burst: Duration, share: u32) -> Self {
        Self {
            burst,
            share,
            paid_back: HashMap::default(),
        }
    }

    /// For reading the files of what each user runs.
    pub fn of_users(is_always_on: bool) -> Self {
        match is_always_on {
            true => Self::new(Duration::from_secs(20), 10),
            false => Self::new(Duration::from_secs(60), 4),
        }
    }

    pub fn allows(&self, account: u64) -> bool {
        let limit = Instant::now() + self.burst * self.share;
        self.paid_back
            .get(&account)
            .is_none_or(|paid| *paid < limit)
    }

    pub fn charge(&mut self, account: u64, spent: Duration) {
        let now = Instant::now();
        self.paid_back.retain(|_, paid| *paid > now);
        *self.paid_back.entry(account).or_insert(now) += spent * self.share;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_stops_only_its_account() {
        let minute = Duration::from_secs(60);
        let mut budget = TimeBudget::new(minute, 4);
        budget.charge(1, minute / 2);
        assert!(budget.allows(1));

        budget.charge(1, minute);
        assert_eq!([1, 2].map(|account| budget.allows(account)), [false, true]);
    }
}
