//! A gRPC server with a fixed history, so that tests can state exact answers.

use std::path::Path;
use std::time::Duration;

use flame_profile::{Frame, FrameKind, Metric, Profile, StackId, Unit};
use flame_proto::v1::profiler_server::{Profiler, ProfilerServer};
use flame_proto::v1::{self, query_response::Part};
use tokio::runtime::Runtime;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::{Request, Response, Status};

/// 2020-01-01 10:00 UTC. The history holds two hours from then, and `parse` is slower in the second.
const START: i64 = 1_577_872_800;
const HOUR: i64 = 3600;

/// Serves until the result is dropped.
pub fn serve(socket: &Path) -> Runtime {
    let runtime = Runtime::new().unwrap();
    let listener = runtime
        .block_on(async { tokio::net::UnixListener::bind(socket) })
        .unwrap();
    let server = tonic::transport::Server::builder().add_service(ProfilerServer::new(Scripted));
    runtime.spawn(server.serve_with_incoming(UnixListenerStream::new(listener)));
    runtime
}

struct Scripted;

#[tonic::async_trait]
impl Profiler for Scripted {
    type QueryStream = tokio_stream::Iter<std::vec::IntoIter<Result<v1::QueryResponse, Status>>>;

    async fn query(
        &self,
        request: Request<v1::QueryRequest>,
    ) -> Result<Response<Self::QueryStream>, Status> {
        let request = request.into_inner();
        let asked = request.range.unwrap();
        let start = asked.start.unwrap().seconds;
        let mut profile = match (start - START).div_euclid(HOUR) {
            0 => profile(300, 600.0, 3000.0),
            1 => profile(200, 2000.0, 2000.0),
            2 => {
                let mut unreadable = Profile::cpu();
                unreadable.duration = Some(Duration::from_secs(1));
                unreadable
            }
            _ => Profile::cpu(),
        };
        let is_second_hour = profile.duration == Some(Duration::from_secs(200));
        let summary = v1::QuerySummary {
            resolved: profile.duration.map(|_| asked),
            sampled: profile.duration.map(|it| it.try_into().unwrap()),
            gaps: Vec::from_iter(is_second_hour.then(|| range(start + 60, start + 160))),
            samples: profile.total(0) as u64,
            stats: is_second_hour.then(stats),
            available: Some(range(START, START + 2 * HOUR)),
            incomplete: start == START + 2 * HOUR,
            ..Default::default()
        };
        if request.offcpu {
            let metric = |name: &str, unit| Metric {
                name: name.into(),
                unit,
            };
            let waiting = metric("offcpu", Unit::Other("us".into()));
            profile.keep_columns([(1, waiting), (0, metric("waits", Unit::Count))]);
        }
        let chunks = flame_proto::profile_chunks(&profile).map(Part::Chunk);
        let parts = [Part::Summary(summary)].into_iter().chain(chunks);
        let messages: Vec<_> = parts
            .map(|part| Ok(v1::QueryResponse { part: Some(part) }))
            .collect();
        Ok(Response::new(tokio_stream::iter(messages)))
    }

    type RecordStream = tokio_stream::Empty<Result<v1::RecordResponse, Status>>;

    async fn record(
        &self,
        _: Request<tonic::Streaming<v1::RecordRequest>>,
    ) -> Result<Response<Self::RecordStream>, Status> {
        Err(Status::unimplemented("the script has only a history"))
    }

    async fn import(
        &self,
        _: Request<tonic::Streaming<v1::ImportRequest>>,
    ) -> Result<Response<v1::ImportResponse>, Status> {
        Err(Status::unimplemented("the history is fixed"))
    }

    async fn status(
        &self,
        _: Request<v1::StatusRequest>,
    ) -> Result<Response<v1::StatusResponse>, Status> {
        let held = range(START, START + 2 * HOUR);
        Ok(Response::new(v1::StatusResponse {
            hz: 20,
            stats: Some(stats()),
            store: Some(v1::StoreStatus {
                oldest: held.start,
                newest: held.end,
                ..Default::default()
            }),
            ..Default::default()
        }))
    }
}

fn stats() -> v1::SampleStats {
    v1::SampleStats {
        samples: 4000,
        whole_stacks: 3980,
        lost_samples: 7,
        ..Default::default()
    }
}

fn range(start: i64, end: i64) -> v1::TimeRange {
    let at = |seconds| Some(flame_proto::Timestamp { seconds, nanos: 0 });
    v1::TimeRange {
        start: at(start),
        end: at(end),
    }
}

/// Sampled at 20 Hz.
fn profile(seconds: u64, parse_samples: f64, vacuum_samples: f64) -> Profile {
    let mut profile = Profile::cpu();
    profile.duration = Some(Duration::from_secs(seconds));
    for (comm, pid, leaf, samples) in [
        ("api", "7", "parse", parse_samples),
        ("db", "8", "vacuum", vacuum_samples),
    ] {
        let stack = ["main", leaf]
            .into_iter()
            .fold(StackId::EMPTY, |callers, name| {
                let name = profile.intern_name(name);
                let frame = profile.intern_frame(Frame::new(name, FrameKind::Native));
                profile.push(callers, frame)
            });
        let labels = profile.intern_labels([("comm", comm), ("pid", pid)]);
        profile.add(labels, stack, &[samples, samples * 50e6]);
    }
    profile
}
