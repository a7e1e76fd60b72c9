//! The one gRPC call of OTLP. Its message is framed here, as it is already encoded and compressed.

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Full, Limited};
use prost::{Message, bytes::Bytes};
use tonic::{
    Code, Status,
    body::Body,
    transport::{ClientTlsConfig, Endpoint},
};
use tower::ServiceExt;
use tracing::subscriber::{NoSubscriber, with_default};
use ureq::http::{Request, Response};

use super::{HEADERS_FLAG, RAISE_LIMIT, SEE_LOG, TOO_LARGE};
use crate::{
    export::{
        CALL_TIME_LIMIT,
        outcome::{self, Outcome, retry, says},
    },
    ship::{
        http::{CONNECT_TIME_LIMIT, LARGEST_ANSWER_BYTES, USER_AGENT, authorities, unreachable},
        secret::Headers,
        url::Url,
    },
};

const METHOD: &str = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export";
/// Whether the message is compressed, then its length.
const PREFIX_BYTES: usize = 5;
const WRONG_PLACE: &str = "check the URL and --otlp-protocol, and that the server takes profiles";

pub struct Caller {
    url: Url,
    endpoint: Endpoint,
}

impl Caller {
    pub fn new(url: &Url, ca: Option<&Path>) -> Result<Self> {
        ensure!(
            url.path().is_empty(),
            "gRPC takes no path; end --otlp with the port, or choose --otlp-protocol http"
        );
        let mut endpoint = Endpoint::from_shared(url.to_string())?
            .user_agent(USER_AGENT)?
            .connect_timeout(CONNECT_TIME_LIMIT);
        if url.is_https() {
            let mut roots = rustls::RootCertStore::empty();
            roots.add_parsable_certificates(authorities(url, ca)?);
            endpoint = endpoint.tls_config(ClientTlsConfig::new().trust_anchors(roots.roots))?;
        }
        let url = url.clone();
        Ok(Self { url, endpoint })
    }

    /// The message of a success.
    pub fn export(&self, headers: &Headers, gzipped: &[u8]) -> Result<Vec<u8>, Outcome> {
        // The libraries trace what a server says, which may repeat a secret.
        let called = with_default(NoSubscriber::new(), || {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = builder.enable_all().build()?;
            let call =
                async { tokio::time::timeout(CALL_TIME_LIMIT, self.call(headers, gzipped)).await };
            let called = runtime.block_on(call);
            runtime.shutdown_background();
            called?
        });
        let response = called.map_err(|error: anyhow::Error| {
            let cause = error.root_cause().to_string();
            Outcome::Later(unreachable(&self.url, headers, &cause).into())
        })?;
        match Status::from_header_map(response.headers()) {
            Some(status) if status.code() == Code::Ok => Ok(response
                .body()
                .get(PREFIX_BYTES..)
                .unwrap_or_default()
                .into()),
            Some(status) => Err(self.failure(&status, headers)),
            None => {
                let (url, status) = (&self.url, response.status());
                let cause = format!("{url} answered {status} and no gRPC status; {WRONG_PLACE}");
                Err(Outcome::Later(retry(cause, Duration::ZERO)))
            }
        }
    }

    /// The response, with its trailers among its headers.
    async fn call(&self, headers: &Headers, gzipped: &[u8]) -> Result<Response<Bytes>> {
        let frame = [&[1][..], &(gzipped.len() as u32).to_be_bytes(), gzipped].concat();
        let mut request = Request::post(METHOD)
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .header("grpc-encoding", "gzip")
            .header("grpc-accept-encoding", "identity")
            .body(Body::new(Full::new(Bytes::from(frame))))?;
        request.headers_mut().extend(headers.map.clone());
        let channel = self.endpoint.connect().await?;
        let (mut head, body) = channel.oneshot(request).await?.into_parts();
        let body = Limited::new(body, LARGEST_ANSWER_BYTES as usize).collect();
        let body = body.await.map_err(anyhow::Error::from_boxed)?;
        (head.headers).extend(body.trailers().cloned().unwrap_or_default());
        Ok(Response::from_parts(head, body.to_bytes()))
    }

    fn failure(&self, status: &Status, headers: &Headers) -> Outcome {
        let (code, words) = (status.code(), status.message().as_bytes());
        let cause = format!("{} answered {code:?}: {}", self.url, headers.quote(words));
        let wait = retry_delay(status);
        let again = |advice: &str| retry(format!("{cause}; {advice}"), wait.unwrap_or_default());
        match code {
            Code::ResourceExhausted | Code::OutOfRange if says(words, &TOO_LARGE) => {
                Outcome::TooLarge(format!("{cause}; {RAISE_LIMIT}"))
            }
            Code::ResourceExhausted if wait.is_some() => {
                Outcome::Later(again("raise the server's rate limit if this lasts"))
            }
            Code::Unavailable => Outcome::Later(again("check the server's health")),
            Code::Cancelled
            | Code::DeadlineExceeded
            | Code::Aborted
            | Code::OutOfRange
            | Code::DataLoss => Outcome::Doubtful(again("check the server's health")),
            Code::Unauthenticated | Code::PermissionDenied => {
                Outcome::Later(again(&format!("check {HEADERS_FLAG}")))
            }
            Code::Unimplemented | Code::NotFound => Outcome::Later(again(WRONG_PLACE)),
            _ => Outcome::Refused(format!("{cause}; {SEE_LOG}")),
        }
    }
}

/// `google.rpc.RetryInfo`.
#[derive(Message)]
struct RetryInfo {
    #[prost(message, required, tag = "1")]
    delay: prost_types::Duration,
}

fn retry_delay(status: &Status) -> Option<Duration> {
    let details = outcome::Status::decode(status.details()).ok()?.details;
    let detail = (details.iter()).find(|it| it.type_url.ends_with("/google.rpc.RetryInfo"))?;
    RetryInfo::decode(&*detail.value)
        .ok()?
        .delay
        .try_into()
        .ok()
}
