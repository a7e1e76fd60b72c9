//! Waiting for a recording to end, and showing that it goes on.

use std::io;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar};
use tracing_subscriber::EnvFilter;

use super::interrupt::Interrupt;
use super::recording::Recording;
use super::subject::Subject;

const TICK: Duration = Duration::from_millis(100);

/// `FLAMECTL_LOG=debug` shows more. `RUST_LOG` is left to the command that is recorded.
pub fn show_sampler_warnings() {
    let filter = EnvFilter::try_from_env("FLAMECTL_LOG").unwrap_or_else(|_| "warn".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(false)
        .with_target(false)
        .without_time()
        .init();
}

/// Returns at the subject's end, the `limit` or an interrupt. Only a terminal shows the progress.
pub fn follow(
    recording: &Recording,
    subject: &Subject,
    limit: Option<Duration>,
    interrupt: &Interrupt,
) {
    let spinner = ProgressBar::new_spinner();
    let started = Instant::now();
    loop {
        let left = limit.map_or(TICK, |limit| limit.saturating_sub(started.elapsed()));
        let is_over = left.is_zero() || interrupt.came() || recording.has_ended();
        if is_over || subject.ends_within(left.min(TICK)) {
            break;
        }
        let seconds = started.elapsed().as_secs_f64();
        spinner.set_message(match recording.samples_taken() {
            Some(samples) => format!("{seconds:.1} s, {} samples", HumanCount(samples)),
            None => format!("{seconds:.1} s"),
        });
        spinner.tick();
    }
    spinner.finish_and_clear();
}

pub fn while_naming<T>(work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message("naming frames");
    spinner.enable_steady_tick(TICK);
    let result = work();
    spinner.finish_and_clear();
    result
}
