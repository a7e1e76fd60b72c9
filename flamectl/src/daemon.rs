//! Calls to flamed.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use flame_profile::Profile;
use flame_proto::ProfileReceiver;
use flame_proto::v1::profiler_client::ProfilerClient;
use flame_proto::v1::{self, query_response::Part};
use jiff::Timestamp;
use tokio::runtime::Runtime;
use tonic::Code;
use tonic::transport::{Channel, Endpoint};

/// A daemon that is stopped or stuck fails a call after two of these, however long a query may take.
const PING_PATIENCE: Duration = Duration::from_secs(5);

pub struct Daemon<'a> {
    socket: &'a Path,
    client: ProfilerClient<Channel>,
    runtime: Runtime,
}

impl<'a> Daemon<'a> {
    pub fn connect(socket: &'a Path) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let path = socket
            .to_str()
            .context("the socket's path is not UTF-8; rename it")?;
        let endpoint = Endpoint::from_shared(format!("unix://{path}"))?
            .http2_keep_alive_interval(PING_PATIENCE)
            .keep_alive_timeout(PING_PATIENCE);
        let channel = (runtime.block_on(endpoint.connect()))
            .map_err(|error| unreachable_socket(socket, &error.into()))?;
        Ok(Self {
            socket,
            client: ProfilerClient::new(channel),
            runtime,
        })
    }

    pub fn status(&mut self) -> Result<v1::StatusResponse> {
        let response = self
            .runtime
            .block_on(self.client.status(v1::StatusRequest {}));
        Ok(response
            .map_err(|status| failed_call(self.socket, &status))?
            .into_inner())
    }

    pub fn query(&mut self, request: v1::QueryRequest) -> Result<(v1::QuerySummary, Profile)> {
        let failed = |status| failed_call(self.socket, &status);
        self.runtime.block_on(async {
            let mut answer = self
                .client
                .query(request)
                .await
                .map_err(failed)?
                .into_inner();
            let (mut summary, mut receiver) = (None, ProfileReceiver::default());
            while let Some(message) = answer.message().await.map_err(failed)? {
                match message.part {
                    Some(Part::Summary(part)) => summary = Some(part),
                    Some(Part::Chunk(part)) => receiver.push(part)?,
                    None => {}
                }
            }
            let summary = summary.context("flamed's answer has no summary; see its log")?;
            Ok((summary, receiver.finish()?))
        })
    }
}

fn unreachable_socket(socket: &Path, error: &anyhow::Error) -> anyhow::Error {
    let socket = socket.display();
    let cause = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<io::Error>());
    match cause.map(io::Error::kind) {
        Some(ErrorKind::NotFound | ErrorKind::ConnectionRefused) => anyhow!(
            "no daemon is listening on {socket}; start flamed, or name its socket with --socket or {}",
            flame_proto::SOCKET_ENV
        ),
        Some(ErrorKind::PermissionDenied) => {
            anyhow!("no permission to use {socket}; run flamectl as root, with sudo")
        }
        _ => anyhow!(
            "cannot reach flamed on {socket}: {}; check --socket",
            error.root_cause()
        ),
    }
}

fn failed_call(socket: &Path, status: &tonic::Status) -> anyhow::Error {
    let advice = match status.code() {
        Code::PermissionDenied => "run flamectl as root, with sudo",
        Code::Unimplemented => "upgrade flamed to the release of flamectl",
        _ => "check that it is running, and see its log",
    };
    anyhow!(
        "the call to flamed on {} failed: {}; {advice}",
        socket.display(),
        status.message()
    )
}

pub fn wire_timestamp(moment: Timestamp) -> flame_proto::Timestamp {
    std::time::SystemTime::from(moment).into()
}

pub fn timestamp(wire: Option<flame_proto::Timestamp>) -> Option<Timestamp> {
    wire.and_then(|wire| Timestamp::new(wire.seconds, wire.nanos).ok())
}

pub fn duration(wire: Option<flame_proto::Duration>) -> Duration {
    wire.and_then(|wire| wire.try_into().ok())
        .unwrap_or_default()
}
