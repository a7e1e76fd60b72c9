//! Running calls that a user can make hang, such as opening a file on their FUSE mount.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use foldhash::HashMap;

const TIME_LIMIT: Duration = Duration::from_secs(1);
/// How long a culprit's calls are refused after one of them hung.
const PENALTY: Duration = Duration::from_secs(60);
const MAX_HUNG_THREADS: usize = 16;

type Job = Box<dyn FnOnce() + Send>;

/// Runs calls on a thread that is left behind if one hangs.
#[derive(Default)]
pub(crate) struct Deadline {
    worker: Option<mpsc::Sender<Job>>,
    /// Each running thread holds a clone.
    threads: Arc<()>,
    hung_at: HashMap<u64, Instant>,
}

impl Deadline {
    /// The result of `call`, or `None` if it, or a recent one with the same `culprit`, hung.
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
        self.hung_at.retain(|_, time| time.elapsed() < PENALTY);
        if self.hung_at.contains_key(&culprit) {
            return None;
        }
        let (reply, answer) = mpsc::sync_channel(1);
        let worker = self.worker.take().or_else(|| self.start_worker())?;
        worker
            .send(Box::new(move || drop(reply.send(call()))))
            .ok()?;
        match answer.recv_timeout(limit) {
            Ok(result) => {
                self.worker = Some(worker);
                Some(result)
            }
            Err(RecvTimeoutError::Timeout) => {
                tracing::warn!(
                    "a file did not answer within {limit:?}, so some code stays unnamed"
                );
                self.hung_at.insert(culprit, Instant::now());
                None
            }
            Err(RecvTimeoutError::Disconnected) => None,
        }
    }

    fn start_worker(&self) -> Option<mpsc::Sender<Job>> {
        if Arc::strong_count(&self.threads) > MAX_HUNG_THREADS {
            return None;
        }
        let (worker, jobs) = mpsc::channel::<Job>();
        let running = Arc::clone(&self.threads);
        let work = move || {
            jobs.into_iter().for_each(|job| job());
            drop(running);
        };
        std::thread::Builder::new()
            .name("flame-open".into())
            .spawn(work)
            .ok()?;
        Some(worker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_hangs_costs_only_its_culprit() {
        let mut deadline = Deadline::default();
        let (_keep_waiting, never) = mpsc::channel::<()>();

        assert_eq!(deadline.run(1, move || never.recv().is_ok()), None);
        assert_eq!(deadline.run(1, || "refused"), None);
        assert_eq!(deadline.run(2, || "served"), Some("served"));
    }
}
