//! Running calls that a user can make hang, such as opening a file on their FUSE mount.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::Shortfall;
use crate::budget::TimeBudget;

const TIME_LIMIT: Duration = Duration::from_secs(1);
/// A culprit whose calls are slow without hanging gets this long, then one part in so many.
const BURST: Duration = Duration::from_secs(20);
const SHARE: u32 = 4;
const MAX_HUNG_CALLS: usize = 16;

type Job = Box<dyn FnOnce() + Send>;

/// Runs calls on a thread that is left behind if one hangs.
pub(crate) struct Deadline {
    worker: Option<mpsc::Sender<Job>>,
    /// By culprit; each is alive until its call returns.
    hung: HashMap<u64, Weak<()>>,
    budget: TimeBudget,
}

impl Default for Deadline {
    fn default() -> Self {
        Self {
            worker: None,
            hung: HashMap::default(),
            budget: TimeBudget::new(BURST, SHARE),
        }
    }
}

impl Deadline {
    /// The result of `call`, or `None` if it hangs, or one with the same `culprit` still does.
    pub fn run<T: Send + 'static>(
        &mut self,
        culprit: u64,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        self.run_within(TIME_LIMIT, culprit, call)
    }

    /// The same for a call that may rightly take up to `limit`.
    pub fn run_within<T: Send + 'static>(
        &mut self,
        limit: Duration,
        culprit: u64,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        self.hung.retain(|_, call| call.strong_count() > 0);
        let is_hanging = self.hung.contains_key(&culprit) || self.hung.len() >= MAX_HUNG_CALLS;
        if is_hanging || !self.budget.allows(culprit) {
            Shortfall::SlowFiles.count_spent("the time for slow file systems");
            return None;
        }
        let (reply, answer) = mpsc::sync_channel(1);
        let running = Arc::new(());
        let (watched, started) = (Arc::downgrade(&running), Instant::now());
        let worker = self.worker.take().or_else(start_worker)?;
        worker
            .send(Box::new(move || drop((reply.send(call()), running))))
            .ok()?;
        let outcome = answer.recv_timeout(limit);
        self.budget.charge(culprit, started.elapsed());
        match outcome {
            Ok(result) => {
                self.worker = Some(worker);
                Some(result)
            }
            Err(RecvTimeoutError::Timeout) => {
                tracing::warn!(
                    "a file or a process did not answer within {limit:?}, so some code is unnamed for now"
                );
                Shortfall::SlowFiles.count();
                self.hung.insert(culprit, watched);
                None
            }
            Err(RecvTimeoutError::Disconnected) => None,
        }
    }
}

fn start_worker() -> Option<mpsc::Sender<Job>> {
    let (worker, jobs) = mpsc::channel::<Job>();
    let thread = std::thread::Builder::new().name("flame-open".into());
    thread
        .spawn(move || jobs.into_iter().for_each(|job| job()))
        .ok()?;
    Some(worker)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_hangs_costs_only_its_culprit_and_only_while_it_hangs() {
        let mut deadline = Deadline::default();
        let (release, released) = mpsc::channel::<()>();

        assert_eq!(deadline.run(1, move || released.recv().is_ok()), None);
        assert_eq!(deadline.run(1, || "refused"), None);
        assert_eq!(deadline.run(2, || "served"), Some("served"));

        drop(release);
        let served_again = (0..1000).find_map(|_| {
            std::thread::sleep(Duration::from_millis(10));
            deadline.run(1, || "served")
        });
        assert_eq!(served_again, Some("served"));
    }
}
