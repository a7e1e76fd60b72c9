//! The gRPC server.

mod query;
mod status;
mod wire;

use std::{os::unix::net::UnixListener, sync::Arc, time::Instant};

use anyhow::Result;
use flame_proto::v1::{
    self,
    profiler_server::{Profiler, ProfilerServer},
};
use tokio::sync::Semaphore;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::{Request, Response, Status, transport::Server};

use crate::{recorder::SharedRecorder, settings::Settings};

/// Each holds a shard in memory. Two serve both sides of a diff at once, and others wait.
const CONCURRENT_READS: usize = 2;

struct Service {
    recorder: SharedRecorder,
    settings: Settings,
    started: Instant,
    reads: Arc<Semaphore>,
}

/// Answers calls until it is dropped.
pub async fn serve(
    listener: UnixListener,
    recorder: SharedRecorder,
    settings: Settings,
) -> Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<ProfilerServer<Service>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(flame_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let service = Service {
        recorder,
        settings,
        started: Instant::now(),
        reads: Arc::new(Semaphore::new(CONCURRENT_READS)),
    };
    let connections = UnixListenerStream::new(listener.try_into()?);
    Server::builder()
        .add_service(ProfilerServer::new(service))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming(connections)
        .await?;
    Ok(())
}

#[tonic::async_trait]
impl Profiler for Service {
    type QueryStream = query::Responses;

    async fn query(
        &self,
        request: Request<v1::QueryRequest>,
    ) -> Result<Response<Self::QueryStream>, Status> {
        let query = query::parse(request.into_inner())?;
        let responses = query::answer(self, query).await;
        responses.map(Response::new).map_err(unavailable)
    }

    async fn status(
        &self,
        _: Request<v1::StatusRequest>,
    ) -> Result<Response<v1::StatusResponse>, Status> {
        let status = status::report(self).await;
        status.map(Response::new).map_err(unavailable)
    }
}

fn unavailable(error: anyhow::Error) -> Status {
    Status::unavailable(format!("{error:#}"))
}
