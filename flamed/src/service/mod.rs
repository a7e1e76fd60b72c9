//! The gRPC calls, and the metrics.

mod findings;
mod fleet;
mod import;
mod metrics;
mod query;
mod record;
mod server;
mod status;
mod unread;

use std::{sync::Arc, time::Instant};

use flame_proto::v1::{self, profiler_server::Profiler, watcher_server::Watcher};
pub use server::serve;
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status, Streaming};

use crate::{
    access::{Client, Quota, Scope, View},
    findings::Findings,
    fleet::Fleet,
    history::Histories,
    settings::Settings,
    ship::Report,
    wire,
};

/// Each holds a shard in memory. Two serve both sides of a diff at once, and others wait.
const CONCURRENT_READS: usize = 2;

/// What calls are answered from.
#[derive(Default)]
pub struct Sources {
    /// Absent with `--no-sampling`.
    pub histories: Option<Histories>,
    /// Likewise.
    pub findings: Option<Findings>,
    pub fleet: Option<Arc<Fleet>>,
    pub destinations: Vec<Report>,
}

struct Service {
    sources: Sources,
    settings: Settings,
    started: Instant,
    reads: Arc<Semaphore>,
    /// Ordinary users share one of the turns, so that root never queues behind them.
    user_reads: Arc<Semaphore>,
    /// Apart, so that a server which hangs does not hold up the host's own history.
    fleet_reads: Arc<Semaphore>,
    connections: Arc<Quota>,
    calls: Arc<Quota>,
    recordings: Arc<Quota>,
}

impl Service {
    fn new(sources: Sources, settings: Settings) -> Self {
        Self {
            sources,
            settings,
            started: Instant::now(),
            reads: Arc::new(Semaphore::new(CONCURRENT_READS)),
            user_reads: Arc::new(Semaphore::new(1)),
            fleet_reads: Arc::new(Semaphore::new(CONCURRENT_READS)),
            connections: Quota::new("connections", 32, 128),
            calls: Quota::new("calls", 8, 32),
            recordings: Quota::new("recordings", 2, 4),
        }
    }

    fn histories(&self) -> Result<&Histories, Status> {
        self.sources.histories.as_ref().ok_or_else(|| {
            Status::failed_precondition(
                "this flamed runs with --no-sampling; ask it with --fleet, or use one that samples",
            )
        })
    }
}

#[tonic::async_trait]
impl Profiler for Service {
    type QueryStream = query::Responses;
    type RecordStream = record::Responses;

    async fn query(
        &self,
        request: Request<v1::QueryRequest>,
    ) -> Result<Response<Self::QueryStream>, Status> {
        let client = Client::of(&request)?;
        let mut request = request.into_inner();
        if request.fleet {
            return fleet::answer(self, client, request)
                .await
                .map(Response::new);
        }
        let histories = self.histories()?;
        let view = view_of(client).await?;
        if let Some(view) = &view {
            view.narrow(&mut request)?;
        }
        let (is_until_now, measure) = (request.until_now, request.measure());
        let Some(recorder) = histories.of(measure) else {
            let what = measure.noun();
            return Err(Status::failed_precondition(format!(
                "flamed keeps no history of {what}; start it without --{what}=false, or see its log for why"
            )));
        };
        let query = query::parse(request)?;
        let responses = query::answer(self, recorder, query, is_until_now, measure, view).await;
        responses.map(Response::new).map_err(unavailable)
    }

    async fn import(
        &self,
        request: Request<Streaming<v1::ImportRequest>>,
    ) -> Result<Response<v1::ImportResponse>, Status> {
        import::store(self, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn status(
        &self,
        request: Request<v1::StatusRequest>,
    ) -> Result<Response<v1::StatusResponse>, Status> {
        let client = Client::of(&request)?;
        let status = match client.scope() {
            Scope::Host => status::report(self).await,
            Scope::Owner(uid) => status::report_to_user(self, uid, view_of(client).await?).await,
        };
        status.map(Response::new).map_err(unavailable)
    }

    async fn record(
        &self,
        request: Request<Streaming<v1::RecordRequest>>,
    ) -> Result<Response<Self::RecordStream>, Status> {
        let client = Client::of(&request)?;
        self.histories()?;
        let responses = record::begin(self, client, request.into_inner()).await;
        responses.map(Response::new)
    }
}

#[tonic::async_trait]
impl Watcher for Service {
    async fn findings(
        &self,
        request: Request<v1::FindingsRequest>,
    ) -> Result<Response<v1::FindingsResponse>, Status> {
        let (scope, kept) = (
            Client::of(&request)?.scope(),
            self.sources.findings.as_ref(),
        );
        Ok(Response::new(findings::list(
            kept,
            scope,
            request.into_inner(),
        )))
    }
}

async fn view_of(client: Client) -> Result<Option<View>, Status> {
    blocking(move || View::of(client)).await
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| Status::internal("a thread of flamed has failed"))
}

fn unavailable(error: anyhow::Error) -> Status {
    Status::unavailable(format!("{error:#}"))
}
