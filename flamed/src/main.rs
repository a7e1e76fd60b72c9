//! An always-on profiler for Linux.

mod filter;
mod recorder;
mod service;
mod settings;
mod socket;
mod store;
mod time;
mod usage;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;
use rustix::fs::Mode;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::{
    recorder::Recorder,
    settings::Settings,
    store::{Limits, Store},
};

fn main() -> ExitCode {
    flame_sampler::run_helper_if_requested();
    let settings = Settings::parse();
    start_logging();
    // Stacks show what every user runs, so the store and the socket are for root alone.
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    match run_to_end(settings) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("flamed: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn start_logging() {
    // The store reports what goes wrong in sled once; sled would for every window.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info,sled=off".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .log_internal_errors(false)
        .init();
    // The store survives sled's panics on damaged shards, so they are log lines like any other.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{}", panic.to_string().replace('\n', " "));
    }));
}

fn run_to_end(settings: Settings) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(run(settings));
    // A long query does not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn run(settings: Settings) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let limits = Limits {
        retention: settings.retention,
        max_bytes: settings.max_size,
    };
    let store = Store::open(&settings.data_dir, limits)?;
    let (listener, _claim) = socket::bind(&settings.socket)?;
    let recorder = Recorder::start(&settings, store)?;
    tracing::info!(
        "sampling at {} Hz into {}; listening on {}",
        settings.hz,
        settings.data_dir.display(),
        settings.socket.display()
    );

    let ran = tokio::select! {
        failed = recorder.keep_closing_windows() => failed,
        failed = service::serve(listener, recorder.clone(), settings) => failed,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    ran.and(recorder.with(Recorder::stop).await)?;
    tracing::info!("stored the open window and stopped");
    Ok(())
}
