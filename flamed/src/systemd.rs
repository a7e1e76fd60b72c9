//! Readiness and the watchdog. Outside systemd, nothing is sent.

use std::{future, time::Duration};

use anyhow::{Context, Result};
use sd_notify::NotifyState;

use crate::history::Histories;

/// Far more than the budgets let parsing take.
const HUNG_DRAIN: Duration = Duration::from_secs(900);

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
        if let Some(histories) = histories {
            // A window that hangs on the disk holds this up.
            histories.cpu.with(|_| Ok(())).await?;
            if histories.cpu.draining_for() > HUNG_DRAIN {
                continue;
            }
        }
        if let Err(error) = notify(NotifyState::Watchdog) {
            tracing::warn!("cannot answer systemd's watchdog: {error}");
        }
    }
}
