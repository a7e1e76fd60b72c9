//! A stand-in for a backend, on loopback.

use std::{
    collections::{BTreeMap, VecDeque},
    convert::Infallible,
    future::ready,
    sync::{Arc, LazyLock, Mutex, MutexGuard},
    time::{Duration, Instant, UNIX_EPOCH},
};

use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, Request, Response, body::Bytes, http::request::Parts};
use prost::Message;
use protox::prost_reflect::Value as Field;
use tokio::{net::TcpSocket, runtime::Runtime};
use tonic::{
    Code, Status,
    body::Body,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

use super::{
    decode::{self, Received, gunzip},
    schemas::{OTLP, SCHEMAS, message},
};

pub const ASKED_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Grpc,
    /// gRPC, and its web page for all else.
    Parca,
    Pyroscope,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Take,
    Unavailable,
    /// With a wait of [`ASKED_WAIT`].
    Throttle,
    NotFound,
    WebPage,
    Invalid,
    /// OTLP's partial success for every profile, or Pyroscope with its clock two hours on.
    Reject,
    TooLarge,
    Unauthenticated,
}

#[derive(Default)]
pub struct State {
    /// For the next requests that are within the limits.
    pub script: VecDeque<Reply>,
    /// For requests with the maze, as one of the daemon's own stacks can be over a small limit.
    pub largest_bytes: Option<usize>,
    pub required_headers: Vec<(&'static str, String)>,
    pub replies: Vec<(Reply, Instant)>,
    pub taken: Vec<Received>,
    pub refused: Vec<Received>,
}

pub struct Receiver {
    pub protocol: Protocol,
    pub port: u16,
    /// Bound, so that connections are refused until it listens.
    socket: Option<TcpSocket>,
    state: Arc<Mutex<State>>,
    runtime: Runtime,
}

impl Receiver {
    pub fn down(protocol: Protocol) -> Self {
        LazyLock::force(&SCHEMAS);
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self {
            protocol,
            port: socket.local_addr().unwrap().port(),
            socket: Some(socket),
            state: Arc::default(),
            runtime: Runtime::new().unwrap(),
        }
    }

    pub fn listen(&mut self, identity: Option<Identity>) {
        let _inside = self.runtime.enter();
        let incoming = TcpIncoming::from(self.socket.take().unwrap().listen(64).unwrap());
        let (protocol, state) = (self.protocol, self.state.clone());
        let service = tower::service_fn(move |request: Request<Body>| {
            let state = state.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap().to_bytes();
                Ok::<_, Infallible>(state.lock().unwrap().answer(protocol, &head, &body))
            }
        });
        let mut server = Server::builder().accept_http1(true);
        if let Some(identity) = identity {
            server = (server.tls_config(ServerTlsConfig::new().identity(identity))).unwrap();
        }
        let incoming = incoming.with_nodelay(Some(true));
        self.runtime
            .spawn(server.serve_with_incoming(service, incoming));
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("every request keeps the rules")
    }

    pub fn flags(&self, scheme: &str) -> Vec<String> {
        let url = format!("{scheme}://127.0.0.1:{}", self.port);
        match self.protocol {
            Protocol::Http | Protocol::Parca => vec![format!("--otlp={url}")],
            Protocol::Grpc => vec![format!("--otlp={url}"), "--otlp-protocol=grpc".into()],
            Protocol::Pyroscope => vec![format!("--pyroscope={url}/")],
        }
    }
}

impl State {
    pub fn has_replied(&self, reply: Reply) -> bool {
        self.replies.iter().any(|it| it.0 == reply)
    }

    fn answer(&mut self, protocol: Protocol, head: &Parts, body: &[u8]) -> Response<Body> {
        if protocol == Protocol::Parca && head.headers["content-type"] != "application/grpc" {
            return response(200, "text/html", b"<html>".into(), None);
        }
        let (received, size) = read(protocol, head, body);
        let is_maze =
            (received.iter().flat_map(|it| &it.stacks)).any(|it| it.0.starts_with("maze;"));
        let mut required = self.required_headers.iter();
        let reply = if !required.all(|(name, it)| head.headers.get(*name).is_some_and(|x| x == it))
        {
            Reply::Unauthenticated
        } else if size > self.largest_bytes.filter(|_| is_maze).unwrap_or(4 << 20) {
            Reply::TooLarge
        } else {
            self.script.pop_front().unwrap_or(Reply::Take)
        };
        let rejected = if reply == Reply::Reject {
            received.len()
        } else {
            0
        };
        self.replies.push((reply, Instant::now()));
        match reply {
            Reply::Take => self.taken.extend(received),
            Reply::Invalid | Reply::Reject => self.refused.extend(received),
            _ => {}
        }
        let shown = head
            .headers
            .get("authorization")
            .map(|it| it.to_str().unwrap());
        let is_otlp = protocol != Protocol::Pyroscope;
        let (status, code, words) = match reply {
            Reply::WebPage => return response(200, "text/html", b"<html>".into(), None),
            Reply::Take if !is_otlp => return response(200, "application/proto", vec![], None),
            Reply::Take | Reply::Reject if is_otlp => return otlp_success(protocol, rejected),
            Reply::Take | Reply::Reject => {
                (400, Code::InvalidArgument, "is outside of ingestion window")
            }
            Reply::Unavailable => (503, Code::Unavailable, "starting"),
            Reply::Throttle => (429, Code::ResourceExhausted, "rate limit exceeded"),
            Reply::NotFound => (404, Code::Unimplemented, "no such service"),
            Reply::Invalid => (400, Code::InvalidArgument, "malformed \u{1b}[2J"),
            Reply::TooLarge if is_otlp => (413, Code::ResourceExhausted, "larger than max"),
            Reply::TooLarge => (400, Code::InvalidArgument, "exceeds the size limit"),
            Reply::Unauthenticated => (401, Code::Unauthenticated, shown.unwrap_or("nobody")),
        };
        failure(protocol, status, Status::new(code, words))
    }
}

/// The profiles, and the size that limits apply to.
fn read(protocol: Protocol, head: &Parts, body: &[u8]) -> (Vec<Received>, usize) {
    let (path, kind) = (head.uri.path(), &head.headers["content-type"]);
    let plain = match protocol {
        Protocol::Http => {
            assert!(path == "/v1development/profiles" && kind == "application/x-protobuf");
            assert_eq!(head.headers["content-encoding"], "gzip");
            gunzip(body)
        }
        Protocol::Grpc | Protocol::Parca => {
            let name = format!("{OTLP}.ProfilesService");
            let service = SCHEMAS.get_service_by_name(&name).unwrap();
            let method = service.methods().next().unwrap();
            assert!(path == format!("/{name}/{}", method.name()) && kind == "application/grpc");
            assert!(head.headers["grpc-encoding"] == "gzip" && body[0] == 1);
            assert_eq!(body[1..5], (body.len() as u32 - 5).to_be_bytes());
            gunzip(&body[5..])
        }
        Protocol::Pyroscope => {
            assert!(path == "/push.v1.PusherService/Push" && kind == "application/proto");
            let received = decode::pyroscope(body);
            for profile in &received {
                let age = (UNIX_EPOCH + Duration::from_nanos(profile.start)).elapsed();
                assert!(age.unwrap() < Duration::from_hours(1));
            }
            let size = received.iter().map(|it| it.pprof_size).max().unwrap();
            return (received, size);
        }
    };
    let before = u64::from(protocol == Protocol::Parca);
    (decode::otlp(&plain, before), plain.len())
}

fn otlp_success(protocol: Protocol, rejected: usize) -> Response<Body> {
    let mut answer = message(&format!("{OTLP}.ExportProfilesServiceResponse"));
    if rejected > 0 {
        let mut partial = message(&format!("{OTLP}.ExportProfilesPartialSuccess"));
        partial.set_field_by_name("rejected_profiles", Field::I64(rejected as i64));
        partial.set_field_by_name("error_message", Field::String("over quota".into()));
        answer.set_field_by_name("partial_success", Field::Message(partial));
    }
    let answer = answer.encode_to_vec();
    if protocol == Protocol::Http {
        return response(200, "application/x-protobuf", answer, None);
    }
    let frame = [&[0][..], &(answer.len() as u32).to_be_bytes(), &answer].concat();
    let mut trailers = HeaderMap::new();
    Status::ok("").add_header(&mut trailers).unwrap();
    response(200, "application/grpc", frame, Some(trailers))
}

fn failure(protocol: Protocol, status: u16, error: Status) -> Response<Body> {
    let (words, seconds) = (error.message(), ASKED_WAIT.as_secs());
    let mut answer = match protocol {
        Protocol::Grpc if status == 429 => {
            let retry_info = field(1, &[8, seconds as u8]);
            let any = [
                field(1, b"type.googleapis.com/google.rpc.RetryInfo"),
                field(2, &retry_info),
            ];
            let details = field(3, &any.concat()).into();
            return Status::with_details(error.code(), words, details).into_http();
        }
        Protocol::Grpc | Protocol::Parca => return error.into_http(),
        Protocol::Http => response(
            status,
            "application/x-protobuf",
            field(2, words.as_bytes()),
            None,
        ),
        Protocol::Pyroscope => {
            let json = serde_json::json!({ "message": words }).to_string();
            response(status, "application/json", json.into(), None)
        }
    };
    if status == 429 {
        answer.headers_mut().insert("retry-after", seconds.into());
    }
    answer
}

/// A field of text or a message, for the few of `google.rpc` that errors use.
fn field(tag: u32, bytes: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    prost::encoding::bytes::encode(tag, &bytes.to_vec(), &mut encoded);
    encoded
}

fn response(status: u16, kind: &str, body: Vec<u8>, trailers: Option<HeaderMap>) -> Response<Body> {
    let body = Full::new(Bytes::from(body)).with_trailers(ready(trailers.map(Ok)));
    let head = Response::builder()
        .status(status)
        .header("content-type", kind);
    head.body(Body::new(body)).unwrap()
}

pub fn sum<'a>(profiles: impl IntoIterator<Item = &'a Received>) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for (stack, count) in profiles.into_iter().flat_map(|it| &it.stacks) {
        *sums.entry(stack.clone()).or_default() += count;
    }
    sums
}
