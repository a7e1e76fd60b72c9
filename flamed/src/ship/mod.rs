//! Sending closed windows off the host. The store is the spool, and each destination has a cursor
//! in it and a thread of its own, so a slow one holds up neither sampling nor the others.

pub mod http;
pub mod secret;
pub mod url;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use crate::{
    recorder::SharedRecorder,
    store::{Cursor, Entry, Mark, Start},
    time::{Moment, WallTime},
};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// How long a daemon that stops waits for its last windows to arrive.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// Takes batches of windows. One that failed, or was under way when the daemon died, comes again.
pub trait Sink: Send {
    fn send(&mut self, batch: &[Entry]) -> Result<Receipt, Retry>;
}

/// A batch is done with.
#[derive(Default)]
pub struct Receipt {
    /// Those that the destination will never take.
    pub refused_samples: u64,
    /// Why, with the next step.
    pub complaint: Option<String>,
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
    pub start: Start,
    /// The pause between batches when nothing is waiting.
    pub interval: Duration,
    pub sink: Box<dyn Sink>,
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
    pub fn start(recorder: &SharedRecorder, destinations: Vec<Destination>) -> Result<Self> {
        let mut shippers = Self::default();
        for destination in destinations {
            let name = destination.name;
            let cursor = recorder.lock().store_mut().cursor(name, destination.start);
            let cursor = cursor.with_context(|| format!("cannot read the cursor of {name}"))?;
            let report = Report {
                name,
                mark: cursor.mark(),
                progress: Arc::default(),
            };
            let ((running, stop), (done, finished)) = (mpsc::channel(), oneshot::channel());
            shippers.reports.push(report.clone());
            shippers.running.push(running);
            shippers.finished.push(finished);
            let shipper = Shipper {
                recorder: recorder.clone(),
                destination,
                cursor,
                report,
                batch: Vec::new(),
            };
            thread::Builder::new().name(name.into()).spawn(move || {
                shipper.run(&stop);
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
    recorder: SharedRecorder,
    destination: Destination,
    cursor: Cursor,
    report: Report,
    /// Read, and not known to have arrived.
    batch: Vec<Entry>,
}

impl Shipper {
    fn run(mut self, stop: &mpsc::Receiver<()>) {
        let (mut patience, mut is_last_try) = (FIRST_RETRY, false);
        loop {
            let pause = match self.send_all() {
                Ok(()) => {
                    patience = FIRST_RETRY;
                    self.destination.interval
                }
                Err(Retry { cause, after }) => {
                    self.note(Some(format!("{cause:#}")));
                    // A fleet that lost its server at one moment must not return at one moment.
                    let pause = patience.mul_f64(0.5 + fastrand::f64() / 2.0);
                    patience = LONGEST_RETRY.min(patience * 2);
                    pause.max(after)
                }
            };
            if is_last_try {
                return;
            }
            is_last_try = stop.recv_timeout(pause) != Err(mpsc::RecvTimeoutError::Timeout);
        }
    }

    fn send_all(&mut self) -> Result<(), Retry> {
        loop {
            if self.batch.is_empty() {
                self.recorder.lock().store().aim(&mut self.cursor);
                self.batch = self.cursor.read().context("cannot read the store")?;
            }
            let Some(last) = self.batch.last() else {
                return Ok(());
            };
            let receipt = self.destination.sink.send(&self.batch)?;
            self.cursor.pass(last);
            let samples = self.batch.drain(..).map(|it| it.window.profile.total(0));
            let sent = (samples.sum::<f64>() as u64).saturating_sub(receipt.refused_samples);
            let mut progress = self.report.progress();
            progress.sent_samples += sent;
            progress.refused_samples += receipt.refused_samples;
            progress.last_sent = Some(Moment::now().wall);
            drop(progress);
            self.note(receipt.complaint);
        }
    }

    /// Logs only a change, as an outage can last days.
    fn note(&self, problem: Option<String>) {
        let destination = self.report.name;
        let before = std::mem::replace(&mut self.report.progress().problem, problem.clone());
        match (before, problem) {
            (None, Some(problem)) => tracing::warn!(destination, "{problem}"),
            (Some(_), None) => tracing::info!(destination, "windows are arriving again"),
            _ => {}
        }
    }
}
