//! HTTP to a destination, and nowhere else: no redirect is followed and no proxy variable is read.

use std::{
    fmt::Display,
    fs,
    io::Read,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, anyhow, ensure};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use ureq::{
    Agent, Body, RequestBuilder,
    http::{Response, StatusCode, header::RETRY_AFTER},
    tls::{Certificate, RootCerts, TlsConfig},
    typestate::WithBody,
};

use super::{secret::Headers, url::Url};

pub const CONNECT_TIME_LIMIT: Duration = Duration::from_secs(5);
pub const USER_AGENT: &str = concat!("flamed/", env!("CARGO_PKG_VERSION"));
pub const LARGEST_ANSWER_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Client {
    pub url: Url,
    pub headers: Headers,
    agent: Agent,
}

/// A short response, whatever its status.
pub struct Answer {
    pub status: StatusCode,
    /// Zero if the server asked for no wait.
    pub retry_after: Duration,
    /// Its start. Show it only through [`Headers::quote`].
    pub body: Vec<u8>,
}

impl Client {
    /// It trusts the authorities in `ca`, else the system's. `time_limit` is for a whole call.
    pub fn new(
        url: &Url,
        ca: Option<&Path>,
        headers: Headers,
        time_limit: Duration,
    ) -> Result<Self> {
        // Below this level ureq dumps every byte of a request, its secrets too.
        log::set_max_level(log::max_level().min(log::LevelFilter::Debug));
        let roots = authorities(url, ca)?;
        let roots = roots.iter().map(|it| Certificate::from_der(it).to_owned());
        #[allow(
            deprecated,
            reason = "gRPC uses ring too, and a second provider is a large C build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
            .unversioned_rustls_crypto_provider(provider.into());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(USER_AGENT)
            .timeout_connect(Some(CONNECT_TIME_LIMIT))
            .timeout_global(Some(time_limit));
        Ok(Self {
            url: url.clone(),
            headers,
            agent: config.build().into(),
        })
    }

    /// A request with the headers, to `path` below the URL. `path` is empty or starts with `/`.
    pub fn post(&self, path: &str) -> RequestBuilder<WithBody> {
        let request = self.agent.post(format!("{}{path}", self.url));
        (self.headers.map.iter()).fold(request, |it, (name, value)| it.header(name, value))
    }

    /// Fails only if no response came.
    pub fn send(&self, request: RequestBuilder<WithBody>, body: &[u8]) -> Result<Response<Body>> {
        let response = request.send(body);
        response.map_err(|error| unreachable(&self.url, &self.headers, &error.to_string()))
    }
}

impl From<Response<Body>> for Answer {
    fn from(response: Response<Body>) -> Self {
        let (head, body) = response.into_parts();
        let wait = head.headers.get(RETRY_AFTER);
        let wait = wait.and_then(|it| retry_after(it.to_str().ok()?));
        let mut start = Vec::new();
        let mut body = std::io::Read::take(body.into_reader(), LARGEST_ANSWER_BYTES);
        // The status has told the outcome, even if the body breaks off.
        let _ = std::io::copy(&mut body, &mut start);
        Self {
            status: head.status,
            retry_after: wait.unwrap_or_default(),
            body: start,
        }
    }
}

/// Seconds, or a date.
fn retry_after(text: &str) -> Option<Duration> {
    let until = || httpdate::parse_http_date(text).ok();
    let seconds = text.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| until()?.duration_since(SystemTime::now()).ok())
}

/// What this machine calls itself to a destination.
pub fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().into()
}

pub fn unreachable(url: &dyn Display, headers: &Headers, cause: &str) -> anyhow::Error {
    let advice = if cause.contains("certificate") {
        "check the host's name, and give the certificate's authority as the CA file"
    } else {
        "check the URL and that the server runs"
    };
    let cause = headers.quote(cause.as_bytes());
    anyhow!("cannot reach {url}: {cause}; {advice}")
}

/// Those in the file, else the system's.
pub fn authorities(url: &Url, file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>> {
    let Some(file) = file else {
        let roots = url.is_https().then(rustls_native_certs::load_native_certs);
        return Ok(roots.map(|it| it.certs).unwrap_or_default());
    };
    let name = file.display();
    ensure!(
        url.is_https(),
        "{url} has no TLS; write https, or leave out the CA file {name}"
    );
    let mut pem = Vec::new();
    (fs::File::open(file).and_then(|it| flame_profile::text::decoded(it).read_to_end(&mut pem)))
        .with_context(|| format!("cannot read the CA file {name}"))?;
    let roots: Option<Vec<_>> = CertificateDer::pem_slice_iter(&pem)
        .map(Result::ok)
        .collect();
    roots
        .filter(|roots| !roots.is_empty())
        .with_context(|| format!("{name} holds no certificate; give a CA file in PEM"))
}
