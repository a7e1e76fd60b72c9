//! Sending closed windows off the host. The store is the spool, and each destination has a cursor
//! in it and a thread of its own, so a slow one holds up neither sampling nor the others.

mod backoff;
pub mod http;
pub mod secret;
pub mod url;
pub mod webhook;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use flame_profile::Measure;
use tokio::sync::oneshot;

use self::backoff::Backoff;
use crate::{clock::Moment, feed::SharedRecorder, history::Histories};
use flame_store::{Cursor, Entry, Mark, Start, WallTime};

/// How long a daemon that stops waits for its last windows to arrive.
const LAST_CHANCE: Duration = Duration::from_secs(5);
/// No batch starts later in that time, as one that is cut off is sent twice.
const LAST_START: Duration = Duration::from_secs(3);
/// The log has a problem whose words keep changing this often.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// Takes batches of windows. One that failed, or was under way when the daemon died, comes again.
pub trait Sink: Send {
    fn send(&mut self, batch: &[Entry]) -> Result<Receipt, Retry>;

    /// In one batch, which is also the most that a restart repeats.
    fn most_entries(&self) -> usize {
        usize::MAX
    }
}

/// A batch is done with.
#[derive(Default)]
pub struct Receipt {
    /// Those that the destination will never take.
    pub refused_samples: u64,
    /// Why, with the next step.
    pub complaint: Option<String>,
    /// There was nothing to send, so nothing is known of the destination.
    pub is_blank: bool,
}

/// A batch must be sent again.
pub struct Retry {
    /// Goes to the log and to `flamectl status`, so it holds no secret.
    pub cause: anyhow::Error,
    /// The least wait, if the destination asked for one.
    pub after: Duration,
}

impl From<anyhow::Error> for Retry {
    fn from(cause: anyhow::Error) -> Self {
        let after = Duration::ZERO;
        Self { cause, after }
    }
}

pub struct Destination {
    /// Also the name of its cursor's file.
    pub name: &'static str,
    /// The history that it gets.
    pub measure: Measure,
    pub start: Start,
    /// The pause between batches when nothing is waiting.
    pub interval: Duration,
    pub sink: Box<dyn Sink>,
}

/// As `flamectl status` counts them. The rows of memory count steps of a level instead.
pub fn samples_of(entry: &Entry, measure: Measure) -> u64 {
    match measure {
        Measure::Cpu | Measure::Waits => entry.window.profile.total(0) as u64,
        Measure::Memory => entry.window.stats.samples,
    }
}

/// What one destination has had since the daemon started.
#[derive(Clone, Default)]
pub struct Progress {
    pub sent_samples: u64,
    pub refused_samples: u64,
    pub last_sent: Option<WallTime>,
    /// What went wrong with the last batch.
    pub problem: Option<String>,
}

/// A destination as others see it.
#[derive(Clone)]
pub struct Report {
    pub name: &'static str,
    pub recorder: SharedRecorder,
    pub mark: Mark,
    progress: Arc<Mutex<Progress>>,
}

impl Report {
    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct Shippers {
    pub reports: Vec<Report>,
    /// Dropping one tells its thread to finish.
    running: Vec<mpsc::Sender<()>>,
    finished: Vec<oneshot::Receiver<()>>,
}

impl Shippers {
    /// Leaves out those whose history is not kept.
    pub fn start(histories: &Histories, destinations: Vec<Destination>) -> Result<Self> {
        let mut shippers = Self::default();
        for destination in destinations {
            let Some(recorder) = histories.of(destination.measure) else {
                continue;
            };
            let name = destination.name;
            let cursor = recorder.lock().store_mut().cursor(name, destination.start);
            let cursor = cursor.with_context(|| format!("cannot read the cursor of {name}"))?;
            let report = Report {
                name,
                recorder: recorder.clone(),
                mark: cursor.mark(),
                progress: Arc::default(),
            };
            let ((running, stop), (done, finished)) = (mpsc::channel(), oneshot::channel());
            shippers.reports.push(report.clone());
            shippers.running.push(running);
            shippers.finished.push(finished);
            let shipper = Shipper {
                destination,
                cursor,
                report,
                batch: Vec::new(),
                backoff: Backoff::new(),
                stop,
                stopping_since: None,
                logged: None,
            };
            thread::Builder::new().name(name.into()).spawn(move || {
                shipper.run();
                done.send(())
            })?;
        }
        Ok(shippers)
    }

    /// Gives each destination a last try. What is left goes out after the next start.
    pub async fn finish(self) {
        drop(self.running);
        let deadline = tokio::time::Instant::now() + LAST_CHANCE;
        for finished in self.finished {
            let _ = tokio::time::timeout_at(deadline, finished).await;
        }
    }
}

struct Shipper {
    destination: Destination,
    cursor: Cursor,
    report: Report,
    /// Read, and not known to have arrived.
    batch: Vec<Entry>,
    backoff: Backoff,
    stop: mpsc::Receiver<()>,
    stopping_since: Option<Instant>,
    /// The problem that the log ends with: when, whether samples were lost by it, and its words.
    logged: Option<(Instant, bool, String)>,
}

impl Shipper {
    fn run(mut self) {
        loop {
            let is_last_try = self.stopping_for().is_some();
            let sent = catch_unwind(AssertUnwindSafe(|| self.send_all()));
            let bug = |_| Err(anyhow!("flamed has a bug; report the panic in its log").into());
            let pause = match sent.unwrap_or_else(bug) {
                Ok(()) => self.destination.interval,
                Err(Retry { cause, after }) => {
                    self.note(Some(format!("{cause:#}")), false);
                    self.backoff.pause(after)
                }
            };
            if is_last_try {
                return;
            }
            let _ = self.stop.recv_timeout(pause);
        }
    }

    fn stopping_for(&mut self) -> Option<Duration> {
        let is_stopping = self.stop.try_recv() == Err(mpsc::TryRecvError::Disconnected);
        is_stopping.then(|| {
            self.stopping_since
                .get_or_insert_with(Instant::now)
                .elapsed()
        })
    }

    fn send_all(&mut self) -> Result<(), Retry> {
        while self.stopping_for().is_none_or(|it| it < LAST_START) {
            if self.batch.is_empty() {
                self.report.recorder.lock().store().aim(&mut self.cursor);
                self.batch = self.cursor.read().context("cannot read the store")?;
            }
            let count = self.batch.len().min(self.destination.sink.most_entries());
            let batch = &self.batch[..count];
            let Some(last) = batch.last() else { break };
            let receipt = self.destination.sink.send(batch)?;
            self.cursor.pass(last);
            self.backoff = Backoff::new();
            let samples = self
                .batch
                .drain(..count)
                .map(|it| samples_of(&it, self.destination.measure));
            let (samples, refused) = (samples.sum::<u64>(), receipt.refused_samples);
            if receipt.is_blank {
                continue;
            }
            let mut progress = self.report.progress();
            progress.sent_samples += samples.saturating_sub(refused);
            progress.refused_samples += refused;
            if refused == 0 || refused < samples {
                progress.last_sent = Some(Moment::now().wall);
            }
            drop(progress);
            self.note(receipt.complaint, refused > 0);
        }
        Ok(())
    }

    /// Logs only a change, as an outage can last days.
    fn note(&mut self, problem: Option<String>, is_loss: bool) {
        let destination = self.report.name;
        self.report.progress().problem.clone_from(&problem);
        let Some(problem) = problem else {
            if self.logged.take().is_some() {
                tracing::info!(destination, "windows are arriving again");
            }
            return;
        };
        let is_news = self.logged.as_ref().is_none_or(|(when, was_loss, words)| {
            is_loss != *was_loss || (*words != problem && when.elapsed() >= LOG_INTERVAL)
        });
        if is_news {
            tracing::warn!(destination, "{problem}");
            self.logged = Some((Instant::now(), is_loss, problem));
        }
    }
}
