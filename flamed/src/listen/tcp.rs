//! TCP, which is never served without TLS and a way to tell clients from strangers.

use std::{fs, path::Path};

use anyhow::{Context, Result, anyhow, bail};
use flame_proto::TOKEN_ENV;
use tokio::net::TcpListener;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};

use crate::{access::Token, settings::Settings};

pub struct Remote {
    pub listener: TcpListener,
    /// Set up for TLS.
    pub server: Server,
    pub token: Option<Token>,
}

impl Remote {
    /// `None` without `--listen`.
    pub(super) async fn open(settings: &Settings) -> Result<Option<Self>> {
        let Some(address) = &settings.listen else {
            return Ok(None);
        };
        let (Some(certificate), Some(key)) = (&settings.tls_cert, &settings.tls_key) else {
            bail!("--listen needs TLS; add --tls-cert and --tls-key");
        };
        let token = Token::load(settings.token_file.as_deref())?;
        let identity =
            Identity::from_pem(read(certificate, "--tls-cert")?, read(key, "--tls-key")?);
        let mut tls = ServerTlsConfig::new().identity(identity);
        match (&settings.tls_client_ca, &token) {
            (Some(authority), _) => {
                let authority = Certificate::from_pem(read(authority, "--tls-client-ca")?);
                tls = tls.client_ca_root(authority);
                tls = tls.client_auth_optional(token.is_some());
            }
            (None, Some(_)) => {}
            (None, None) => bail!(
                "--listen needs a way to know its clients; add --token-file or --tls-client-ca, or \
                 set {TOKEN_ENV}"
            ),
        }
        let server = Server::builder().tls_config(tls).map_err(|error| {
            anyhow!(
                "cannot set up TLS: {}; check that --tls-cert and any --tls-client-ca are PEM \
                 certificates, and that --tls-key is the first one's key, in PEM without a password",
                anyhow!(error).root_cause()
            )
        })?;
        Ok(Some(Self {
            listener: bind(address, "--listen").await?,
            server,
            token,
        }))
    }
}

pub(super) async fn bind(address: &str, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        anyhow!("cannot listen on {address}: {error}; give {flag} a free port of this host")
    })
}

fn read(path: &Path, flag: &str) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {flag} {}", path.display()))
}
