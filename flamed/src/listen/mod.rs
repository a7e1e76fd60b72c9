//! Where clients connect.

mod connection;
mod socket;
mod tcp;

use std::{os::unix::net::UnixListener, time::Duration};

use anyhow::Result;
pub use connection::{Caller, Connection};
pub use socket::Claim;
pub use tcp::Remote;
use tokio::net::TcpListener;

use crate::settings::Settings;

/// A failure to accept, such as a lack of descriptors, passes and must not end the daemon.
pub const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct Listeners {
    pub local: UnixListener,
    pub remote: Option<Remote>,
    pub metrics: Option<TcpListener>,
}

impl Listeners {
    pub async fn open(settings: &Settings) -> Result<(Self, Claim)> {
        let remote = Remote::open(settings).await?;
        let metrics = match &settings.metrics {
            Some(address) => Some(tcp::bind(address, "--metrics").await?),
            None => None,
        };
        let (local, claim) = socket::bind(&settings.socket)?;
        let listeners = Self {
            local,
            remote,
            metrics,
        };
        Ok((listeners, claim))
    }
}
