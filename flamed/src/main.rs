//! An always-on profiler for Linux.

mod access;
mod export;
mod filter;
mod history;
mod listen;
mod logging;
mod recorder;
mod service;
mod settings;
mod ship;
mod store;
mod systemd;
mod time;
mod usage;

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use rustix::fs::Mode;
use tokio::signal::unix::{SignalKind, signal};

use crate::{history::Stores, listen::Listeners, settings::Settings, ship::Shippers};

fn main() -> ExitCode {
    flame_sampler::run_helper_if_requested();
    usage::keep_heap_small();
    let settings = match Settings::load() {
        Ok(settings) => settings,
        Err(error) => {
            eprintln!("flamed: {error:#}");
            return ExitCode::from(2);
        }
    };
    let log_format = settings.log_format;
    logging::start(log_format);
    // Stacks show what every user runs, so the store is for root alone.
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    match run_to_end(settings) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging::fatal(log_format, &error);
            ExitCode::FAILURE
        }
    }
}

fn run_to_end(settings: Settings) -> Result<()> {
    if let Some(share) = &settings.write_manual {
        return Ok(flame_manual::write(Settings::command(), 8, share)?);
    }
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
    let destinations = export::destinations(&settings)?;
    let stores = Stores::open(&settings)?;
    let (listeners, _claim) = Listeners::open(&settings).await?;
    let histories = stores.start_recording(&settings)?;
    let shippers = Shippers::start(&histories.cpu, destinations)?;
    tracing::info!(
        hz = settings.hz,
        data_dir = %settings.data_dir.display(),
        socket = %settings.socket.display(),
        "sampling"
    );

    let ran = tokio::select! {
        failed = histories.keep_closing_windows() => failed,
        failed = service::serve(listeners, histories.clone(), settings) => failed,
        failed = systemd::report_life(&histories) => failed,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    let stopped = histories.stop().await;
    shippers.finish().await;
    ran.and(stopped)?;
    tracing::info!("stored the open window and stopped");
    Ok(())
}
