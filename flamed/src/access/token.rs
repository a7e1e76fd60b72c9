//! The secret that a client on TCP may show.

use std::{env, fs, path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use flame_proto::{TOKEN_ENV, bearer};
use subtle::ConstantTimeEq;

const SHORTEST: usize = 16;

/// The whole value of the `authorization` header. It has no `Debug`, so it cannot be logged.
#[derive(Clone)]
pub struct Token(Arc<[u8]>);

impl Token {
    /// From `file`, else from the environment.
    pub fn load(file: Option<&Path>) -> Result<Option<Self>> {
        let (secret, source) = match (file, env::var_os(TOKEN_ENV)) {
            (Some(file), _) => {
                let source = file.display().to_string();
                let advice = || format!("cannot read --token-file {source}");
                (fs::read(file).with_context(advice)?, source)
            }
            (None, Some(secret)) => (secret.into_encoded_bytes(), TOKEN_ENV.into()),
            (None, None) => return Ok(None),
        };
        let header = bearer(&secret).with_context(|| format!("cannot use {source}"))?;
        ensure!(
            header.len() >= "Bearer ".len() + SHORTEST,
            "the token in {source} has under {SHORTEST} characters; make one with `openssl rand \
             -hex 32`"
        );
        Ok(Some(Self(header.as_bytes().into())))
    }

    /// The time taken tells at most the length.
    pub fn is_in(&self, header: &[u8]) -> bool {
        self.0.ct_eq(header).into()
    }
}
