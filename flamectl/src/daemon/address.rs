//! Where the daemon is, and how to prove ourselves to it.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use anyhow::{Context, Result, anyhow};
use flame_proto::{TOKEN_ENV, bearer};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Uri};
use tonic::{Request, Status};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Daemon")]
pub struct Address {
    /// The daemon's socket
    #[arg(long, global = true, value_name = "PATH", env = flame_proto::SOCKET_ENV)]
    #[arg(default_value = flame_proto::DEFAULT_SOCKET)]
    socket: PathBuf,
    /// Use the daemon that listens on this address, over TLS, and not the socket
    #[arg(long, global = true, value_name = "HOST:PORT", value_parser = host_and_port)]
    connect: Option<Uri>,
    /// With --connect: trust this authority, in PEM [default: the system's authorities]
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// With --connect: show this client certificate, in PEM
    #[arg(long, global = true, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, global = true, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// With --connect: show the token in this file [default: the token in FLAMED_TOKEN]
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

/// Adds the token, if any, to each call.
#[derive(Clone)]
pub struct Credentials(Option<AsciiMetadataValue>);

impl Address {
    pub fn is_remote(&self) -> bool {
        self.connect.is_some()
    }

    pub(super) fn endpoint(&self) -> Result<Endpoint> {
        let Some(uri) = &self.connect else {
            let path = self.socket.to_str();
            let path = path.context("the socket's path is not UTF-8; rename it")?;
            return Ok(Endpoint::from_shared(format!("unix://{path}"))?);
        };
        let name = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let mut tls = ClientTlsConfig::new().domain_name(name);
        tls = match &self.tls_ca {
            Some(path) => tls.ca_certificate(Certificate::from_pem(read(path, "--tls-ca")?)),
            None => tls.with_native_roots(),
        };
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            let (certificate, key) = (read(certificate, "--tls-cert")?, read(key, "--tls-key")?);
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        let tls = tls.timeout(2 * super::PING_PATIENCE);
        Endpoint::from(uri.clone())
            .tls_config(tls)
            .map_err(|error| {
                anyhow!(
                    "cannot set up TLS: {}; give --tls-ca, --tls-cert and --tls-key files in PEM",
                    anyhow!(error).root_cause()
                )
            })
    }

    pub(super) fn credentials(&self) -> Result<Credentials> {
        let (token, source) = match (&self.token_file, env::var_os(TOKEN_ENV)) {
            _ if !self.is_remote() => return Ok(Credentials(None)),
            (Some(path), _) => (read(path, "--token-file")?, path.display().to_string()),
            (None, Some(token)) => (token.into_encoded_bytes(), TOKEN_ENV.into()),
            (None, None) => return Ok(Credentials(None)),
        };
        let header = bearer(&token).with_context(|| format!("cannot use {source}"))?;
        Ok(Credentials(Some(header)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.connect.as_ref().and_then(Uri::authority) {
            Some(authority) => authority.fmt(formatter),
            None => self.socket.display().fmt(formatter),
        }
    }
}

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = self.0.clone() {
            request.metadata_mut().insert("authorization", header);
        }
        Ok(request)
    }
}

fn host_and_port(text: &str) -> Result<Uri, &'static str> {
    let uri = format!("https://{text}").parse::<Uri>().ok();
    uri.filter(|uri| uri.port().is_some() && !text.contains(['/', '@']))
        .ok_or("write HOST:PORT, such as db1.example.com:7070")
}

fn read(path: &Path, flag: &str) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {flag} {}", path.display()))
}
