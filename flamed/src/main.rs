//! An always-on profiler for Linux.

mod access;
mod clock;
mod columns;
mod export;
mod feed;
mod findings;
mod fleet;
mod history;
mod listen;
mod logging;
mod recorder;
mod sampling;
mod service;
mod settings;
mod ship;
mod systemd;
mod usage;
mod watcher;
mod wire;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use clap::CommandFactory;
use rustix::fs::Mode;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    findings::Findings,
    fleet::Fleet,
    history::Stores,
    listen::Listeners,
    service::Sources,
    settings::Settings,
    ship::{Shippers, webhook::Webhook},
};

#[global_allocator]
static ALLOCATOR: flame_store::LazyZeros = flame_store::LazyZeros;

/// For what no restart can mend.
const BAD_SETTINGS: u8 = 2;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct BadSettings(anyhow::Error);

fn main() -> ExitCode {
    flame_sampler::run_helper_if_requested();
    flame_store::keep_heap_small();
    let settings = match Settings::load() {
        Ok(settings) => settings,
        Err(error) => {
            eprintln!("flamed: {error:#}");
            return ExitCode::from(BAD_SETTINGS);
        }
    };
    let log_format = settings.log_format;
    logging::start(log_format);
    if let Err(error) = settings.webhook.hide_from_others() {
        tracing::warn!("all users can see --webhook: {error:#}; give --webhook-file instead");
    }
    // Stacks show what every user runs, so the store is for root alone.
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    match run_to_end(settings) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging::fatal(log_format, &error);
            match error.is::<BadSettings>() {
                true => ExitCode::from(BAD_SETTINGS),
                false => ExitCode::FAILURE,
            }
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
    let stop = stop_signal()?;
    let fleet = Fleet::new(&settings.fleet).map_err(BadSettings)?;
    let mut destinations =
        export::destinations(&settings.export, settings.window, &settings.labels())
            .map_err(BadSettings)?;
    if settings.fleet.no_sampling {
        ensure!(
            destinations.is_empty(),
            BadSettings(anyhow!(
                "with --no-sampling there is nothing to export; leave one of them out"
            ))
        );
        return answer_for_fleet(settings, fleet, stop).await;
    }
    let webhook = Webhook::new(&settings.webhook, settings.labels()).map_err(BadSettings)?;
    let stores = Stores::open(&settings)?;
    let (listeners, _claim) = Listeners::open(&settings).await?;
    let histories = stores.start_recording(&settings)?;
    fleet.as_ref().map(Fleet::start_upkeep).transpose()?;
    if let Some(fleet) = &fleet {
        destinations.extend(fleet.destinations(&histories, settings.window, &settings.labels()));
    }
    let shippers = Shippers::start(&histories, destinations)?;
    let has_webhook = webhook.is_some();
    let findings = Findings::open(histories.cpu.lock().store(), settings.watcher, has_webhook)?;
    watcher::start(
        &histories,
        findings.clone(),
        settings.window,
        settings.watcher,
    )?;
    webhook.map(|it| it.start(findings.clone())).transpose()?;
    tracing::info!(
        hz = settings.hz,
        data_dir = %settings.data_dir.display(),
        socket = %settings.socket.display(),
        "sampling"
    );

    let sources = Sources {
        histories: Some(histories.clone()),
        findings: Some(findings),
        destinations: shippers.reports.clone(),
        fleet,
    };
    let ran = tokio::select! {
        failed = histories.keep_closing_windows() => failed,
        failed = service::serve(listeners, sources, settings) => failed,
        failed = systemd::report_life(Some(&histories)) => failed,
        () = stop => Ok(()),
    };
    let stopped = histories.stop().await;
    shippers.finish().await;
    ran.and(stopped)?;
    tracing::info!("stored the open window and stopped");
    Ok(())
}

async fn answer_for_fleet(
    settings: Settings,
    fleet: Option<Arc<Fleet>>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (listeners, _claim) = Listeners::open(&settings).await?;
    fleet.as_ref().map(Fleet::start_upkeep).transpose()?;
    tracing::info!(socket = %settings.socket.display(), "answering for the fleet");
    let sources = Sources {
        fleet,
        ..Sources::default()
    };
    tokio::select! {
        failed = service::serve(listeners, sources, settings) => failed,
        failed = systemd::report_life(None) => failed,
        () = stop => Ok(()),
    }
}

/// Catches SIGTERM and SIGINT from now on, and ends at the first.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
