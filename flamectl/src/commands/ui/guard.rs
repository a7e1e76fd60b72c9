//! Keeping other users of the machine, and other sites in the browser, away from the page.

use std::fmt;

use anyhow::{Result, anyhow};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

/// With any port, which a tunnel may change. Another name is another site's, bound to loopback.
const HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// The first part of every path. A cookie would also go to the servers on other ports.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(bytes))))
    }
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub async fn check(State(token): State<Token>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST);
    let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    if !host.is_some_and(|host| HOSTS.contains(&host.host())) {
        return refuse("this page answers only to the names 127.0.0.1 and localhost\n");
    }
    let shown = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !bool::from(shown.as_bytes().ct_eq(token.0.as_bytes())) {
        return refuse("the token is missing or old; open the address that flamectl ui printed\n");
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

fn refuse(reason: &'static str) -> Response {
    (StatusCode::FORBIDDEN, reason).into_response()
}
