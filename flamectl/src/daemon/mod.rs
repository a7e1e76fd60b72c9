//! Calls to flamed.

mod address;
mod failure;
#[cfg(feature = "record")]
mod record;

use std::time::Duration;

pub use address::Address;
use address::Credentials;
use anyhow::{Context, Result, ensure};
pub use failure::Unavailable;
use failure::failed_call;
use flame_profile::Profile;
use flame_profile::Slice;
use flame_proto::ProfileReceiver;
use flame_proto::v1::profiler_client::ProfilerClient;
use flame_proto::v1::watcher_client::WatcherClient;
use flame_proto::v1::{self, query_response::Part};
use jiff::Timestamp;
#[cfg(feature = "record")]
pub use record::Session;
use tokio::runtime::Runtime;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;

use crate::time::Range;

/// A daemon that is stopped or stuck fails a call after two of these, however long a query may take.
const PING_PATIENCE: Duration = Duration::from_secs(5);

pub struct Daemon<'a> {
    address: &'a Address,
    client: ProfilerClient<InterceptedService<Channel, Credentials>>,
    watcher: WatcherClient<InterceptedService<Channel, Credentials>>,
    runtime: Runtime,
}

impl<'a> Daemon<'a> {
    pub fn connect(address: &'a Address) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let credentials = address.credentials()?;
        let endpoint = (address.endpoint()?)
            .connect_timeout(2 * PING_PATIENCE)
            .http2_keep_alive_interval(PING_PATIENCE)
            .keep_alive_timeout(PING_PATIENCE);
        let channel = (runtime.block_on(endpoint.connect()))
            .map_err(|error| failure::unreachable(address, &error.into()))?;
        Ok(Self {
            address,
            watcher: WatcherClient::with_interceptor(channel.clone(), credentials.clone()),
            client: ProfilerClient::with_interceptor(channel, credentials),
            runtime,
        })
    }

    pub fn status(&mut self) -> Result<v1::StatusResponse> {
        let response = self
            .runtime
            .block_on(self.client.status(v1::StatusRequest {}));
        Ok(response
            .map_err(|status| failed_call(self.address, &status))?
            .into_inner())
    }

    /// Those that happened in `range` or still last, the newest first. An older daemon has none.
    pub fn findings(&mut self, range: Option<Range>) -> Result<v1::FindingsResponse> {
        let range = range.map(|it| v1::TimeRange {
            start: Some(wire_timestamp(it.start)),
            end: Some(wire_timestamp(it.end)),
        });
        let call = self.watcher.findings(v1::FindingsRequest { range });
        match self.runtime.block_on(call) {
            Ok(response) => Ok(response.into_inner()),
            Err(status) if status.code() == tonic::Code::Unimplemented => Ok(Default::default()),
            Err(status) => Err(failed_call(self.address, &status)),
        }
    }

    pub fn import(&mut self, messages: Vec<v1::ImportRequest>) -> Result<()> {
        let call = self
            .client
            .import(tonic::codegen::tokio_stream::iter(messages));
        match self.runtime.block_on(call) {
            Ok(_) => Ok(()),
            Err(status)
                if matches!(
                    status.code(),
                    tonic::Code::InvalidArgument | tonic::Code::ResourceExhausted
                ) =>
            {
                Err(anyhow::anyhow!("{}", status.message()))
            }
            Err(status) => Err(failed_call(self.address, &status)),
        }
    }

    pub fn query(
        &mut self,
        request: v1::QueryRequest,
    ) -> Result<(v1::QuerySummary, Profile, Vec<Slice>)> {
        let failed = |status| failed_call(self.address, &status);
        self.runtime.block_on(async {
            let mut answer = self
                .client
                .query(request)
                .await
                .map_err(failed)?
                .into_inner();
            let (mut summary, mut receiver) = (None, ProfileReceiver::default());
            let mut slices = Vec::new();
            while let Some(message) = answer.message().await.map_err(failed)? {
                match message.part {
                    Some(Part::Summary(part)) => {
                        slices.extend(part.slices.iter().map(|slice| Slice {
                            sampled: duration(slice.sampled),
                            period: duration(slice.period),
                            hidden_seconds: slice.hidden_seconds,
                            thinning: part.thinning.map(Into::into).unwrap_or_default(),
                            rows: Vec::new(),
                        }));
                        summary = Some(part);
                    }
                    Some(Part::SliceRows(part)) => {
                        let slice = slices.get_mut(part.slice as usize).context(
                            "flamed's answer has rows of a slice that it lacks; see its log",
                        )?;
                        slice
                            .rows
                            .extend(part.rows.into_iter().zip(part.cpu_seconds));
                    }
                    Some(Part::Chunk(part)) => receiver.push(part)?,
                    None => {}
                }
            }
            let summary = summary.context("flamed's answer has no summary; see its log")?;
            let profile = receiver.finish()?;
            let mut rows = slices.iter().flat_map(|slice| &slice.rows);
            ensure!(
                rows.all(|&(row, _)| (row as usize) < profile.rows().len()),
                "flamed's answer has a slice with a row that it lacks; see its log"
            );
            Ok((summary, profile, slices))
        })
    }
}

/// What to tell a user who does not see the host.
pub fn own_processes_only(uid: u32) -> String {
    format!(
        "only the processes of uid {uid}, without kernel frames; for the whole host use sudo, or \
         join the group flamed"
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
