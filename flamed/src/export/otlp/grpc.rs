//! The one gRPC call of OTLP.

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use opentelemetry_proto::tonic::collector::profiles::v1development::{
    ExportProfilesServiceRequest as Request, ExportProfilesServiceResponse as Response,
    profiles_service_client::ProfilesServiceClient,
};
use prost::Message;
use tonic::{
    Code, Status,
    codec::CompressionEncoding,
    metadata::MetadataMap,
    transport::{ClientTlsConfig, Endpoint},
};
use tracing::subscriber::{NoSubscriber, with_default};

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

const NOT_GRPC: [&str; 2] = ["grpc-status", "protocol error"];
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

    pub fn export(&self, headers: &Headers, request: &Request) -> Result<Response, Outcome> {
        // The libraries trace what a server says, which may repeat a secret.
        let called = with_default(NoSubscriber::new(), || {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = builder.enable_all().build()?;
            let call =
                async { tokio::time::timeout(CALL_TIME_LIMIT, self.call(headers, request)).await };
            let called = runtime.block_on(call);
            runtime.shutdown_background();
            called?
        });
        let response = called.map_err(|error: anyhow::Error| {
            let cause = error.root_cause().to_string();
            Outcome::Later(unreachable(&self.url, headers, &cause).into())
        })?;
        response.map_err(|status| self.failure(&status, headers))
    }

    /// The inner error is the server's answer.
    async fn call(&self, headers: &Headers, request: &Request) -> Result<Result<Response, Status>> {
        let mut client = ProfilesServiceClient::new(self.endpoint.connect().await?)
            .send_compressed(CompressionEncoding::Gzip)
            .max_decoding_message_size(LARGEST_ANSWER_BYTES as usize);
        let mut request = tonic::Request::new(request.clone());
        *request.metadata_mut() = MetadataMap::from_headers(headers.map.clone());
        match client.export(request).await {
            Err(status) if std::error::Error::source(&status).is_some() => Err(status.into()),
            answer => Ok(answer.map(tonic::Response::into_inner)),
        }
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
            // That is how tonic reports an answer which is not gRPC.
            Code::Unknown | Code::Internal if says(words, &NOT_GRPC) => {
                Outcome::Later(again(WRONG_PLACE))
            }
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
