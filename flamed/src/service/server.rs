//! Serving the calls on each listener, behind the gate.

use std::{future, sync::Arc, time::Duration};

use anyhow::Result;
use flame_proto::v1::{profiler_server::ProfilerServer, watcher_server::WatcherServer};
use tokio::net::{TcpStream, UnixListener};
use tokio_stream::wrappers::{TcpListenerStream, UnixListenerStream};
use tonic::{service::Routes, transport::Server};

use super::{Service, Sources, metrics};
use crate::{
    access::{Client, Gate, HostGroup},
    listen::{Connection, Listeners, Remote},
    settings::Settings,
};

const LARGEST_MESSAGE_BYTES: usize = 4 << 20;
/// Above the limit on calls, so that one too many is refused with a reason and does not wait.
const STREAMS_ON_A_CONNECTION: u32 = 32;
/// A host that vanished sends no reset. It is found out after two of these.
const PING_PATIENCE: Duration = Duration::from_secs(15);

/// Answers calls until it is dropped.
pub async fn serve(listeners: Listeners, sources: Sources, settings: Settings) -> Result<()> {
    let service = Arc::new(Service::new(sources, settings));
    let routes = routes(&service).await?;
    let Listeners {
        local,
        remote,
        metrics,
    } = listeners;
    tokio::select! {
        ended = serve_local(local.try_into()?, routes.clone(), &service) => ended,
        ended = serve_remote(remote, routes, &service) => ended,
        never = metrics::serve(metrics, &service) => match never {},
    }
}

async fn routes(service: &Arc<Service>) -> Result<Routes> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<ProfilerServer<Service>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(flame_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let profiler = ProfilerServer::from_arc(service.clone());
    let routes = Routes::new(profiler.max_decoding_message_size(LARGEST_MESSAGE_BYTES))
        .add_service(WatcherServer::from_arc(service.clone()))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    Ok(routes.prepare())
}

async fn serve_local(listener: UnixListener, routes: Routes, service: &Service) -> Result<()> {
    let group = HostGroup::look_up();
    match group.0 {
        Some(gid) => tracing::info!(gid, "root and the group flamed see the host"),
        None => tracing::info!("only root sees the host, as there is no group flamed"),
    }
    // Whoever runs a daemon only for the fleet has its password for ClickHouse anyway.
    let admin = match service.sources.histories {
        Some(_) => 0,
        None => rustix::process::geteuid().as_raw(),
    };
    let connections = Connection::admit_from(
        UnixListenerStream::new(listener),
        move |stream| group.identify(stream, admin),
        service.connections.clone(),
    );
    let gate = Gate {
        services: routes,
        token: None,
        calls: service.calls.clone(),
    };
    let server = Server::builder().max_concurrent_streams(STREAMS_ON_A_CONNECTION);
    Ok(server.serve_with_incoming(gate, connections).await?)
}

async fn serve_remote(remote: Option<Remote>, routes: Routes, service: &Service) -> Result<()> {
    let Some(remote) = remote else {
        return future::pending().await;
    };
    tracing::info!(address = %remote.listener.local_addr()?, "listening with TLS");
    let identify = |stream: &TcpStream| {
        stream.set_nodelay(true)?;
        Ok(Client::Remote(stream.peer_addr()?.ip().to_canonical()))
    };
    let accepted = TcpListenerStream::new(remote.listener);
    let connections = Connection::admit_from(accepted, identify, service.connections.clone());
    let gate = Gate {
        services: routes,
        token: remote.token,
        calls: service.calls.clone(),
    };
    let server = (remote.server)
        .max_concurrent_streams(STREAMS_ON_A_CONNECTION)
        .http2_keepalive_interval(Some(PING_PATIENCE))
        .http2_keepalive_timeout(Some(PING_PATIENCE));
    Ok(server.serve_with_incoming(gate, connections).await?)
}
