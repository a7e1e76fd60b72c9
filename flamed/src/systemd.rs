//! Readiness and the watchdog. Outside systemd, nothing is sent.

use std::{future, time::Duration};

use anyhow::{Context, Result};
use sd_notify::NotifyState;

use crate::history::Histories;

/// Says that the daemon is ready, and then that it can still reach its samples. Never ends well.
pub async fn report_life(histories: Option<&Histories>) -> Result<()> {
    let notify = |state| sd_notify::notify(false, &[state]);
    notify(NotifyState::Ready).context("cannot tell systemd; unset NOTIFY_SOCKET")?;
    let mut limit_micros = 0;
    if !sd_notify::watchdog_enabled(false, &mut limit_micros) {
        return future::pending().await;
    }
    loop {
        tokio::time::sleep(Duration::from_micros(limit_micros) / 4).await;
        // A window that hangs in the sampler or on the disk holds this up.
        if let Some(histories) = histories {
            histories.cpu.with(|_| Ok(())).await?;
        }
        if let Err(error) = notify(NotifyState::Watchdog) {
            tracing::warn!("cannot answer systemd's watchdog: {error}");
        }
    }
}
